// SPDX-License-Identifier: MIT
#include "bench/crowd.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "bench/cost.h"

#define PATIENCE_S 120
#define BATCH 25

void crowd_check_time(const struct crowd *crowd)
{
	if (crowd->size && gpulock_clock_now() > crowd->deadline)
		die("gave up after %d s, with %zu processes", PATIENCE_S, crowd->size);
}

bool crowd_fork(struct crowd *crowd)
{
	pid_t pid = spawn();

	if (!pid)
		return true;
	if (!crowd->size)
		crowd->deadline = gpulock_clock_now() + PATIENCE_S * SECOND;
	must(!array_append(crowd->pids, crowd->size, pid));
	if (crowd->size - crowd->asleep == BATCH)
		crowd_settle(crowd);
	return false;
}

void crowd_settle(struct crowd *crowd)
{
	while (crowd->asleep < crowd->size)
		await_sleep(crowd->pids[crowd->asleep++]);
	crowd_check_time(crowd);
}

int64_t crowd_cpu_time(const struct crowd *crowd)
{
	int64_t sum = 0;

	for (size_t i = 0; i < crowd->size; i++)
		sum += cpu_time(crowd->pids[i]);
	return sum;
}

double crowd_load(const struct crowd *crowd, int seconds)
{
	int64_t started, before, elapsed;

	/* The first tick has page faults in it. */
	sleep_for(SECOND);
	started = gpulock_clock_now();
	before = crowd_cpu_time(crowd);
	sleep_for(started + seconds * SECOND - gpulock_clock_now());
	elapsed = gpulock_clock_now() - started;
	return 100.0 * (double)(crowd_cpu_time(crowd) - before) / (double)elapsed * 1000 /
	       (double)crowd->size;
}

int64_t crowd_kill(struct crowd *crowd)
{
	int64_t cost = -crowd_cpu_time(crowd);
	siginfo_t info;

	for (size_t i = 0; i < crowd->size; i++)
		must(!kill(crowd->pids[i], SIGKILL));
	/* A process's clock can be read until it is collected. */
	for (size_t i = 0; i < crowd->size; i++)
		must(!waitid(P_PID, (id_t)crowd->pids[i], &info, WEXITED | WNOWAIT));
	cost += crowd_cpu_time(crowd);
	for (size_t i = 0; i < crowd->size; i++)
		destroy(crowd->pids[i]);
	free(crowd->pids);
	*crowd = (struct crowd){ 0 };
	finish(start(ARGV(setting.gpulock, "reap"), -1));
	return cost;
}

pid_t start_holder(int first, int end)
{
	struct gpulock_lock *lock;
	pid_t pid = spawn();

	for (int device = first; !pid && device < end; device++)
		must(!device_lock(device, &lock));
	if (!pid)
		sleep_for_ever();
	await_sleep(pid);
	return pid;
}

struct gpulock_request *request_with(const char *option, const char *text)
{
	struct gpulock_request *request;

	must(!gpulock_request_new(&request) && !gpulock_request_parse(request, option, text));
	return request;
}

struct gpulock_lock *lock_with(const char *option, const char *text)
{
	struct gpulock_request *request = request_with(option, text);
	struct gpulock_lock *lock;

	must(!gpulock_acquire(request, &lock));
	gpulock_request_free(request);
	return lock;
}
