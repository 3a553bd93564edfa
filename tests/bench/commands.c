// SPDX-License-Identifier: MIT
/* What the commands cost: to start, while they wait, and to look at a crowded machine. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/proc.h"
#include "base/text.h"
#include "bench/peer.h"
#include "bench/table.h"

#define RUNS 400
#define SLEEP_S 4
#define LOOKS 30
#define CROWD 2000

#define GPULOCK_TRUE ARGV(setting.gpulock, "run", "-d", "0", "--", "true")
#define FLOCK_TRUE ARGV("flock", "a.flock", "true")

/* Returns how long it took. `megabytes` may be NULL. */
static double time_command(const char *const argv[], struct samples *megabytes)
{
	int64_t started = gpulock_clock_now();
	struct rusage usage;
	int status;

	if (wait4(start(argv, -1), &status, 0, &usage) < 0 || status)
		die("'%s %s' failed", argv[0], argv[1]);
	if (megabytes)
		samples_add(megabytes, (double)usage.ru_maxrss * 1024 / 1e6);
	return (double)(gpulock_clock_now() - started);
}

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
			samples_add(&samples[s], time_command(commands[s], NULL) / MICROSECOND);
	table_row("`run -- true`, us");
	table_samples(samples);
	table_multiple(FLOCK);
}

static double status_number(pid_t pid, const char *field)
{
	char path[32], text[8192];
	const char *value;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	gpulock_read_file(AT_FDCWD, path, text, sizeof(text));
	value = gpulock_text_field(text, field);
	must(value);
	return strtod(value, NULL);
}

static double wake_ups(pid_t pid)
{
	return status_number(pid, "voluntary_ctxt_switches:");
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
	sleep_for(SECOND / 2);
	for (enum subject s = 0; s < count; s++)
		before[s] = wake_ups(sleepers[s].pid);
	sleep_for(SLEEP_S * SECOND);
	table_row("a sleeping waiter, wake-ups a second");
	for (enum subject s = 0; s < count; s++)
		table_value(s, (wake_ups(sleepers[s].pid) - before[s]) / SLEEP_S);
	table_row("a sleeping waiter, MB resident");
	for (enum subject s = 0; s < count; s++) {
		if (sleepers[s].fd < 0 || s == FILELOCK)
			table_value(s, status_number(sleepers[s].pid, "VmRSS:") * 1024 / 1e6);
		peer_kill(&sleepers[s]);
		peer_kill(&holders[s]);
	}
}

/* Returns the median time. */
static double look_at(int processes, struct samples *megabytes)
{
	struct samples times[SUBJECTS] = { 0 };
	pid_t pids[CROWD];

	for (int i = 0; i < processes; i++) {
		pids[i] = spawn();
		if (!pids[i])
			sleep_for_ever();
	}
	for (int i = 0; i < LOOKS; i++)
		samples_add(times,
			    time_command(ARGV(setting.gpulock, "status"), megabytes) / MILLISECOND);
	for (int i = 0; i < processes; i++)
		destroy(pids[i]);
	table_row("`status`, %d processes, ms", processes);
	table_samples(times);
	return table_get(OURS);
}

void bench_status(void)
{
	struct samples megabytes = { 0 };
	double few, many;

	work_in(setting.disk);
	use_doubles(true);
	few = look_at(CROWD / 10, NULL);
	many = look_at(CROWD, &megabytes);
	use_doubles(false);
	table_row("  as a multiple of the cost at %d", CROWD / 10);
	table_value(OURS, many / few);
	table_row("  MB resident at most");
	table_value(OURS, samples_percentile(&megabytes, 100));
	samples_clear(&megabytes);
}
