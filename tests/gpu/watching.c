// SPDX-License-Identifier: MIT
/* What `run` does about a job from what the driver says of it: strays, overruns and idleness. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/check.h"

#define STRAY_ENDED "which is someone else's, so it is ended"

/* A daemon that sleeps until the lock has gone, which is how a job can stray with only one card. */
static void stray_after_release(const char *unused)
{
	struct program stray, holder;

	(void)unused;
	need_true_pids();
	need_two_contexts();
	stray = program_start(GPULOCK("run", "-d0",
				      SHELL("exec 3<&0; (read go; exec \"$@\") <&3 &"),
				      SMALL_JOB("silent")));
	must(program_wait(&stray));
	holder = job_hold();
	program_resume(&stray);
	expect_stray_ended(&stray);
	must(program_finish(&holder));
}

static void stray_by_mask(const char *unused)
{
	struct program stray, holder;
	const char *mask;

	(void)unused;
	need_true_pids();
	need_two_contexts();
	if (program_run(GPULOCK("run", "-q", "--skip-no-gpu", "-d1", "true"), NULL) == SKIPPED)
		skip("it takes two visible devices");
	mask = text_of("CUDA_VISIBLE_DEVICES=%s", first_card(take_snapshot())->device->id);
	holder = job_hold();
	stray = program_start(GPULOCK("run", "-d1", "env", mask, SMALL_JOB("silent")));
	expect_stray_ended(&stray);
	must(program_finish(&holder));
}

/* Its input stays open, so only a signal can end its output. */
void expect_stray_ended(struct program *stray)
{
	program_expect_before(stray, STRAY_ENDED, "without its lock");
	while (fgetc(stray->output) != EOF)
		;
}

/* Returns the most that the watcher saw the job use, or 0 if it had no time to look. */
static long long stay_within(const char *budget, unsigned int seconds)
{
	struct program job = program_start(
		GPULOCK("run", "-d0", budget, "--cap", "--report=report", JOB("plain")));
	static const char key[] = "\"memory_peak\":";
	char report[4096];

	job_expect_ready(&job);
	sleep(seconds);
	if (program_finish(&job))
		fail("a job that allocated just its budget was ended");
	must(gpulock_read_file(AT_FDCWD, "report", report, sizeof(report)) < 0);
	must(!strstr(report, key));
	return strtoll(strstr(report, key) + strlen(key), NULL, 10);
}

static void keep_to_budget(const char *unused)
{
	long long size = (long long)most_of_the_card(), peak = 0;

	(void)unused;
	need_true_pids();
	for (unsigned int seconds = 2; peak < size && seconds <= 8; seconds *= 2)
		peak = stay_within(text_of("--mem=%lldB", size), seconds);
	if (peak < size)
		fail("the report has %lld MiB of the job's %lld", peak >> 20, size >> 20);
	printf("its context takes %lld MiB\n", (peak - size) >> 20);
}

static void overrun(const char *unused)
{
	struct program job;

	(void)unused;
	need_true_pids();
	need_large_card();
	job = program_start(GPULOCK("run", "-d0", "--mem=512M", "--cap", JOB("silent")));
	if (!strstr(program_expect(&job, "over its budget"), "so it is ended"))
		fail("it was only told");
	must_give(program_wait(&job), ENDED);
}

static void fall_idle(const char *unused)
{
	struct program job, next;

	(void)unused;
	need_true_pids();
	job = program_start(GPULOCK("run", "-d0", "--max-idle=1s", JOB("busy")));
	job_expect_ready(&job);
	await_load();
	next = job_queue();
	/* Time for the looks that would end it. */
	sleep(3);
	program_resume(&job);
	program_expect_before(&job, "resting", "have been idle");
	program_expect(&job, "have been idle");
	job_see_through(&next);
	must_give(program_wait(&job), ENDED);
}

void check_watching(void)
{
	run_check("a stray that outlived its job is ended", stray_after_release, NULL);
	run_check("a stray that set its own mask is ended", stray_by_mask, NULL);
	run_check("a job that keeps to its budget is left alone", keep_to_budget, NULL);
	run_check("an overrun is ended", overrun, NULL);
	run_check("--max-idle spares a busy job, and ends it at rest", fall_idle, NULL);
}
