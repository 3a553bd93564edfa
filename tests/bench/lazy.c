// SPDX-License-Identifier: MIT
/* What `--lazy` saves jobs that need their card only at the end. */
#include <dlfcn.h>
#include <stdio.h>

#include "bench/job.h"
#include "bench/table.h"

#define JOBS 4
#define PREPARING (2 * SECOND)
#define COMPUTING (SECOND / 2)

/* It sleeps where a real job would compile, so that the number of cores does not matter. */
void cuda_job_main(size_t index)
{
	int (*init)(unsigned int flags);
	void *driver;

	sleep_for(PREPARING);
	driver = dlopen("libcuda.so.1", RTLD_NOW);
	must(driver);
	init = dlsym(driver, "cuInit");
	must(init && !init(0));
	job_main(index);
}

static double seconds_for_all(bool lazy)
{
	struct log *log = log_new();
	int64_t started = gpulock_clock_now(), ended;
	pid_t pids[JOBS];

	for (size_t i = 0; i < JOBS; i++) {
		char number[24];

		snprintf(number, sizeof(number), "%zu", log_add(log, JOB_SINGLE, 1, COMPUTING));
		pids[i] = start(ARGV(setting.gpulock, "run", "-d0", lazy ? "--lazy" : "--",
				     setting.self, "--cuda-job", number),
				-1);
	}
	for (size_t i = 0; i < JOBS; i++)
		finish(pids[i]);
	ended = gpulock_clock_now();
	for (const struct job *a = log->jobs; a < log->jobs + JOBS; a++)
		for (const struct job *b = log->jobs; b < a; b++)
			must(a->ended <= b->started || b->ended <= a->started);
	log_free(log);
	return (double)(ended - started) / SECOND;
}

void bench_lazy(void)
{
	double plain, lazy;

	work_in(setting.disk);
	use_doubles(true);
	plain = seconds_for_all(false);
	lazy = seconds_for_all(true);
	use_doubles(false);
	table_row("four jobs on one card, each 2 s off it and then 0.5 s on it");
	table_value(0, plain);
	table_value(1, lazy);
	table_value(2, lazy / plain);
}
