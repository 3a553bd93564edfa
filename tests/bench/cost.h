/* SPDX-License-Identifier: MIT */
/* What processes use. CPU time changes less than elapsed time does when the machine is busy. */
#ifndef TESTS_BENCH_COST_H
#define TESTS_BENCH_COST_H

#include "bench/bench.h"

struct cost {
	double elapsed, cpu, megabytes;
};

/* Runs a command, which must succeed. */
struct cost cost_of(const char *const argv[]);

/* Of a live process, so far. 0 is the caller. */
int64_t cpu_time(pid_t pid);
double wake_ups(pid_t pid);
double megabytes_resident(pid_t pid);

#endif
