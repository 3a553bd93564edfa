// SPDX-License-Identifier: MIT
/*
 * A job at the back of a queue in which everyone else wants the whole machine. When one device is
 * released it may pass: by its time limit under the arrival policy, and without one under fair.
 */
#include <stdatomic.h>
#include <sys/resource.h>

#include "bench/crowd.h"
#include "bench/job.h"
#include "bench/table.h"

#define WAITERS 1000
#define PASSES 40

static atomic_long *woken;

/* This is called at every tick, so any other sleep since the last call was cut short. */
static int count_wake_ups(void *data, int64_t waited_ms, int ahead, const char *text)
{
	long *sleeps = data;
	struct rusage usage;

	must(!getrusage(RUSAGE_SELF, &usage));
	if (waited_ms >= 1000)
		*woken += MAX(usage.ru_nvcsw - *sleeps - 1, 0);
	*sleeps = usage.ru_nvcsw;
	return 0;
}

static _Noreturn void wait_for_all(void)
{
	struct gpulock_request *request = request_with("gpus", "all");
	struct gpulock_lock *lock;
	long sleeps = 0;

	must(!gpulock_request_set_progress(request, count_wake_ups, &sleeps));
	gpulock_acquire(request, &lock);
	die("a waiter was served, or failed: %s", gpulock_message());
}

/* The jobs follow each other on the one device, so the end of each is the next one's release. */
static void time_passing(bool fair, struct gpulock_lock *device, struct samples *times)
{
	struct log *log = log_new();
	pid_t pids[PASSES];
	int64_t released;

	for (size_t i = 0; i < PASSES; i++) {
		pids[i] = job_start(
			log, log_add(log, fair ? JOB_SINGLE : JOB_BRIEF, 0, 50 * MILLISECOND),
			OURS);
		await_sleep(pids[i]);
	}
	released = gpulock_clock_now();
	must(!gpulock_release(device));
	for (size_t i = 0; i < PASSES; i++) {
		finish(pids[i]);
		must(log->jobs[i].started > released);
		samples_add(times, (double)(log->jobs[i].started - released) / MILLISECOND);
		released = log->jobs[i].ended;
	}
	log_free(log);
}

/* Returns how often waiters were woken for each job that passed. */
static double measure(bool fair)
{
	pid_t holder = start_holder(1, DEVICES);
	struct gpulock_lock *freed = lock_with("device", "a");
	struct samples times = { 0 };
	struct crowd crowd = { 0 };
	long count;

	while (crowd.size < WAITERS)
		if (crowd_fork(&crowd))
			wait_for_all();
	crowd_settle(&crowd);
	/* Waiters add to the count only at their ticks. */
	sleep_for(3 * SECOND / 2);
	*woken = 0;
	time_passing(fair, freed, &times);
	sleep_for(3 * SECOND / 2);
	count = *woken;
	crowd_kill(&crowd);
	destroy(holder);
	table_pair(fair, samples_percentile(&times, 50), samples_percentile(&times, 99));
	samples_clear(&times);
	return (double)count / PASSES;
}

void bench_pass(void)
{
	double counts[2];

	woken = shared_memory(sizeof(*woken));
	work_in(setting.memory);
	table_row("release to the start of a job that passes %d, ms", WAITERS);
	for (unsigned int fair = 0; fair < 2; fair++) {
		use_policy(fair);
		counts[fair] = measure(fair);
	}
	use_policy(false);
	table_row("  wake-ups among those %d, for each release", WAITERS);
	for (unsigned int fair = 0; fair < 2; fair++)
		table_value(fair, counts[fair]);
}
