// SPDX-License-Identifier: MIT
/* What `gpulock run` costs: to start, and while it waits. */
#include "bench/cost.h"
#include "bench/peer.h"
#include "bench/table.h"

#define RUNS 400
#define SLEEP_S 4

#define GPULOCK_TRUE ARGV(setting.gpulock, "run", "-d", "0", "--", "true")
#define FLOCK_TRUE ARGV("flock", "a.flock", "true")

void bench_run(void)
{
	const char *const *commands[] = {
		[OURS] = ARGV(setting.gpulock, "run", "--", "true"),
		[FLOCK] = FLOCK_TRUE,
	};
	struct samples samples[SUBJECTS] = { 0 };

	work_in(setting.disk);
	for (int round = 0; round < RUNS; round++)
		for (enum subject s = 0; s <= (setting.has_flock ? FLOCK : OURS); s++)
			samples_add(&samples[s], cost_of(commands[s]).elapsed / MICROSECOND);
	table_row("`run -- true`, us");
	table_samples(samples);
	table_multiple(FLOCK);
}

/* A waiter that is a whole program where there is one, since only that has a size to compare. */
static void start_sleeper(enum subject subject, struct peer *holder, struct peer *sleeper)
{
	bool is_command = subject == OURS || (subject == FLOCK && setting.has_flock);

	peer_start(holder, subject);
	if (!is_command)
		peer_start(sleeper, subject);
	peer_ask(holder, LOCK);
	if (is_command)
		*sleeper = (struct peer){ start(subject ? FLOCK_TRUE : GPULOCK_TRUE, -1), -1 };
	else
		peer_tell(sleeper, LOCK);
}

void bench_sleep(void)
{
	enum subject count = is_installed(FILELOCK) ? SUBJECTS : FILELOCK;
	struct peer holders[SUBJECTS], sleepers[SUBJECTS];
	double before[SUBJECTS];

	work_in(setting.disk);
	for (enum subject s = 0; s < count; s++)
		start_sleeper(s, &holders[s], &sleepers[s]);
	/* Past the first second, when a waiter says what it waits for. */
	sleep_for(3 * SECOND / 2);
	for (enum subject s = 0; s < count; s++)
		before[s] = wake_ups(sleepers[s].pid);
	sleep_for(SLEEP_S * SECOND);
	table_row("a sleeping waiter, wake-ups a second");
	for (enum subject s = 0; s < count; s++)
		table_value(s, (wake_ups(sleepers[s].pid) - before[s]) / SLEEP_S);
	table_row("a sleeping waiter, MB resident");
	for (enum subject s = 0; s < count; s++) {
		if (sleepers[s].fd < 0 || s == FILELOCK)
			table_value(s, megabytes_resident(sleepers[s].pid));
		peer_kill(&sleepers[s]);
		peer_kill(&holders[s]);
	}
}
