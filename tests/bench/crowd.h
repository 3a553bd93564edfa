/* SPDX-License-Identifier: MIT */
/* Many processes that sleep, in a queue or with a lock. */
#ifndef TESTS_BENCH_CROWD_H
#define TESTS_BENCH_CROWD_H

#include "bench/bench.h"
#include "gpulock.h"

/* Starts zeroed. */
struct crowd {
	pid_t *pids;
	size_t size, asleep;
	int64_t deadline;
};

/* Forks a member, and returns true in it. Only a few at a time are left to arrive in any order. */
bool crowd_fork(struct crowd *crowd);
/* Returns once every member has gone to sleep. */
void crowd_settle(struct crowd *crowd);
/* Ends the benchmark if the crowd has been there for too long, before it swamps the machine. */
void crowd_check_time(const struct crowd *crowd);
int64_t crowd_cpu_time(const struct crowd *crowd);
/* The percentage of a core that a thousand such members use, over some seconds. */
double crowd_load(const struct crowd *crowd, int seconds);
/* Kills them all, first to last as kill(1) would. Returns the CPU time that this cost them. */
int64_t crowd_kill(struct crowd *crowd);

/* A process that holds the devices from `first` up to `end`, so that no waiter inherits them. */
pid_t start_holder(int first, int end);

/* A request with one option of `gpulock run`. */
struct gpulock_request *request_with(const char *option, const char *text);
struct gpulock_lock *lock_with(const char *option, const char *text);

#endif
