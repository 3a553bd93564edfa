// SPDX-License-Identifier: MIT
/* What the command costs with a real driver. These are measurements; only a failure fails. */
#include <stdlib.h>

#include "gpu/check.h"

#define ROUNDS 3

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void measure(const char *name, const char *const argv[])
{
	int64_t times[ROUNDS], median;

	for (size_t i = 0; i < ROUNDS; i++) {
		times[i] = -gpulock_clock_now();
		if (program_run(argv, NULL))
			fail("%s failed", name);
		times[i] += gpulock_clock_now();
	}
	qsort(times, ROUNDS, sizeof(*times), by_value);
	median = times[ROUNDS / 2];
	printf("%8.1f ms  %s\n", (double)median / MILLISECOND, name);
}

static void measure_all(const char *unused)
{
	(void)unused;
	measure("true", ARGV("true"));
	measure("run --name x true", GPULOCK("run", "--name=x", "true"));
	measure("run -d 0 true", GPULOCK("run", "-d0", "true"));
	measure("run -g 1 true", GPULOCK("run", "-g1", "true"));
	measure("run --mem 1M true", GPULOCK("run", "--mem=1M", "true"));
	measure("run --idle true", GPULOCK("run", "--idle", "-w10", "true"));
	measure("status", GPULOCK("status"));
	measure("a CUDA job, with no lock", ARGV(SMALL_JOB("plain")));
	measure("the same under run", GPULOCK("run", SMALL_JOB("plain")));
	measure("the same under run --lazy", GPULOCK("run", "--lazy", SMALL_JOB("plain")));
}

void check_cost(void)
{
	run_check("each way to run works, at a median cost of", measure_all, NULL);
}
