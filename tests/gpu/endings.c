// SPDX-License-Identifier: MIT
/* However a job under `run` ends, the next one finds the card's memory free. */
#include <signal.h>

#include "gpu/check.h"

#define NOT_OBTAINED 75
#define OUT_OF_TIME 124

static struct program queue_next(void)
{
	struct program next = program_start(GPULOCK("run", "-d0", JOB("plain")));

	program_expect(&next, "is held by");
	return next;
}

static void see_through(struct program *next)
{
	job_expect_ready(next);
	must(program_finish(next));
}

static void kill_job(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", JOB("plain"))), next;
	pid_t pid = job_expect_ready(&job);

	(void)unused;
	next = queue_next();
	must(kill(pid, SIGKILL));
	see_through(&next);
	must(program_finish(&job) != 128 + SIGKILL);
}

static void leave_worker(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", JOB("parent"))), next;

	(void)unused;
	job_expect_ready(&job);
	must(program_wait(&job));
	if (program_run(GPULOCK("run", "-d0", "-n", "true"), NULL) != NOT_OBTAINED)
		fail("the card was free while the worker ran");
	next = queue_next();
	program_finish(&job);
	see_through(&next);
}

/* The job's input stays open, so nothing but `run` can have ended it. */
static void run_out_of_time(const char *unused)
{
	int64_t started = gpulock_clock_now();
	struct program job, next;
	char limit[32];

	(void)unused;
	/* Measuring starts CUDA too, so the job gets several times that long. */
	job_size();
	snprintf(limit, sizeof(limit), "--time=%dms",
		 3000 + (int)(3 * (gpulock_clock_now() - started) / MILLISECOND));
	job = program_start(GPULOCK("run", "-d0", limit, "--kill-after=200ms", JOB("stubborn")));
	job_expect_ready(&job);
	next = program_start(GPULOCK("run", "-d0", JOB("plain")));
	see_through(&next);
	must(program_wait(&job) != OUT_OF_TIME);
}

static void kill_orphan(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", "--orphans=kill", JOB("parent"))),
		       next;

	(void)unused;
	job_expect_ready(&job);
	must(program_wait(&job));
	next = program_start(GPULOCK("run", "-d0", "-n", JOB("plain")));
	see_through(&next);
}

static void kill_wrapper(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", "--orphans=kill",
						   "--kill-after=200ms", JOB("stubborn"))),
		       next;

	(void)unused;
	job_expect_ready(&job);
	next = queue_next();
	must(kill(job.pid, SIGKILL));
	see_through(&next);
}

void check_endings(void)
{
	run_check("after SIGKILL, the next run has the job's memory", kill_job, NULL);
	run_check("a worker that outlives its command keeps the card", leave_worker, NULL);
	run_check("--time ends a job that ignores SIGTERM", run_out_of_time, NULL);
	run_check("--orphans=kill ends a worker", kill_orphan, NULL);
	run_check("and the job, if run itself is killed", kill_wrapper, NULL);
}
