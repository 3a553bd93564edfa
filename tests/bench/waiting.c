// SPDX-License-Identifier: MIT
/* What a thousand waiting commands cost. Each also keeps its wait line up to date. */
#include <fcntl.h>
#include <unistd.h>

#include "bench/cost.h"
#include "bench/crowd.h"
#include "bench/table.h"

#define WAITERS 1000
#define IDLE_S 10

static _Noreturn void run_true(void)
{
	must(dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0);
	execl(setting.gpulock, "gpulock", "run", "--", "true", NULL);
	_exit(1);
}

/* Returns the load, and sets the wake-ups a second of the waiter that has most. */
static double measure(double *most)
{
	pid_t holder = start_holder(0, DEVICES);
	double before[WAITERS], load, seconds;
	struct crowd crowd = { 0 };
	int64_t started;

	while (crowd.size < WAITERS)
		if (crowd_fork(&crowd))
			run_true();
	crowd_settle(&crowd);
	/* The last to arrive have yet to say whom they wait for, which is part of starting. */
	sleep_for(2 * SECOND);
	started = gpulock_clock_now();
	for (size_t i = 0; i < WAITERS; i++)
		before[i] = wake_ups(crowd.pids[i]);
	load = crowd_load(&crowd, IDLE_S);
	*most = 0;
	for (size_t i = 0; i < WAITERS; i++) {
		double count = wake_ups(crowd.pids[i]) - before[i];

		*most = MAX(*most, count);
	}
	seconds = (double)(gpulock_clock_now() - started) / SECOND;
	*most /= seconds;
	crowd_kill(&crowd);
	destroy(holder);
	return load;
}

void bench_waiting(void)
{
	double most[2];

	work_in(setting.memory);
	table_row("%d waiting `gpulock run`, %% of a core", WAITERS);
	for (unsigned int fair = 0; fair < 2; fair++) {
		use_policy(fair);
		table_value(fair, measure(&most[fair]));
	}
	use_policy(false);
	table_row("  wake-ups a second, of the one with most");
	for (unsigned int fair = 0; fair < 2; fair++)
		table_value(fair, most[fair]);
}
