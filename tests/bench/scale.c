// SPDX-License-Identifier: MIT
/* A sweep on a full machine: what each waiter costs in CPU time as the queue grows. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

#include "bench/cost.h"
#include "bench/crowd.h"
#include "bench/table.h"

#define LONGEST 5000
#define SAMPLES 25
#define LOOKS 3
#define IDLE_S 3
#define JOIN_GAP (50 * MILLISECOND)

enum column {
	JOIN,
	LEAVE,
	SERVED,
	KILLED,
	STATUS,
	LOAD
};

/* What each waiter's CPU clock read when it asked, and when it had left or been served. */
static struct readings {
	_Atomic int64_t asked, done;
} * readings;

static void interrupt(int number)
{
	(void)number;
}

static _Noreturn void wait_in_line(size_t index)
{
	struct gpulock_request *request = request_with("gpus", "1");
	struct sigaction action = { .sa_handler = interrupt };
	struct gpulock_lock *lock;
	char name[24];
	int ret;

	must(!sigaction(SIGUSR1, &action, NULL) &&
	     !gpulock_request_set_flags(request, GPULOCK_INTERRUPTIBLE));
	/* As in the other rows, the first lock after a fork, with its page faults, is not timed. */
	snprintf(name, sizeof(name), "%zu", index);
	must(!gpulock_release(lock_with("name", name)));
	readings[index].asked = cpu_time(0);
	ret = gpulock_acquire(request, &lock);
	must(!ret || ret == -EINTR);
	/* The one after the last sample keeps the device, so the queue stays long. */
	if (!ret && index < SAMPLES) {
		/* Long enough for the next to see it held, as behind any real job. */
		sleep_for(10 * MILLISECOND);
		must(!gpulock_release(lock));
	}
	readings[index].done = cpu_time(0);
	sleep_for_ever();
}

static int64_t await_done(const struct crowd *crowd, size_t index)
{
	for (; !readings[index].done; sleep_for(MILLISECOND))
		crowd_check_time(crowd);
	return readings[index].done;
}

/* Those who are timed arrive alone, so that their places are known. */
static bool arrives_alone(size_t index, size_t length)
{
	return index <= SAMPLES || index + SAMPLES + 1 >= length ||
	       (index + 1 >= length / 2 && index < length / 2 + 2 * SAMPLES);
}

static void time_joining(struct crowd *crowd, size_t length)
{
	struct samples costs = { 0 };

	for (size_t i = 0; i < length; i++) {
		/* Apart, or a short queue's samples would all find the caches warm from the last.
		 */
		if (i + SAMPLES >= length)
			sleep_for(JOIN_GAP);
		if (crowd_fork(crowd))
			wait_in_line(i);
		if (arrives_alone(i, length))
			crowd_settle(crowd);
		if (i + SAMPLES >= length)
			samples_add(&costs, (double)(cpu_time(crowd->pids[i]) - readings[i].asked) /
						    MICROSECOND);
	}
	table_median(JOIN, &costs);
}

static void time_status(void)
{
	struct samples costs = { 0 };

	for (int i = 0; i < LOOKS; i++)
		samples_add(&costs, cost_of(ARGV(setting.gpulock, "status")).cpu / MILLISECOND);
	table_median(STATUS, &costs);
}

/* From the middle. The waiter behind has to find another to watch, and that is counted too. */
static void time_leaving(const struct crowd *crowd)
{
	struct samples costs = { 0 };

	for (size_t i = 0; i < SAMPLES; i++) {
		size_t index = crowd->size / 2 + 2 * i;
		pid_t leaver = crowd->pids[index], next = crowd->pids[index + 1];
		int64_t cost = -cpu_time(leaver) - cpu_time(next);

		must(!kill(leaver, SIGUSR1));
		cost += await_done(crowd, index);
		await_sleep(next);
		samples_add(&costs, (double)(cost + cpu_time(next)) / MICROSECOND);
	}
	table_median(LEAVE, &costs);
}

/* One device is handed down the queue. Each pays for coming to the front, taking and releasing. */
static void time_serving(const struct crowd *crowd, pid_t holder)
{
	struct samples costs = { 0 };
	int64_t before[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++)
		before[i] = cpu_time(crowd->pids[i]);
	destroy(holder);
	await_done(crowd, SAMPLES);
	for (size_t i = 0; i < SAMPLES; i++)
		samples_add(&costs, (double)(await_done(crowd, i) - before[i]) / MICROSECOND);
	table_median(SERVED, &costs);
}

static void measure(bool fair, int devices, size_t length)
{
	struct crowd crowd = { 0 };
	pid_t first, rest;

	use_devices(devices);
	readings = shared_memory(length * sizeof(*readings));
	first = start_holder(0, 1);
	rest = start_holder(1, devices);
	table_row("%s, %d x %zu", fair ? "fair" : "arrival", devices, length);
	time_joining(&crowd, length);
	table_value(LOAD, crowd_load(&crowd, IDLE_S));
	time_status();
	time_leaving(&crowd);
	time_serving(&crowd, first);
	table_value(KILLED, (double)crowd_kill(&crowd) / (double)length / MICROSECOND);
	destroy(rest);
	munmap(readings, length * sizeof(*readings));
}

static void measure_all(bool fair)
{
	static const struct {
		int devices;
		size_t length;
	} steps[] = { { 8, 100 }, { 8, 1000 }, { 8, LONGEST }, { 128, 100 }, { 128, 500 } };

	work_in(setting.memory);
	use_policy(fair);
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		measure(fair, steps[i].devices, steps[i].length);
	use_policy(false);
	use_devices(DEVICES);
}

void bench_scale(void)
{
	measure_all(false);
}

void bench_fair_scale(void)
{
	measure_all(true);
}
