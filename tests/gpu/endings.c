// SPDX-License-Identifier: MIT
/* However a job under `run` ends, the next one finds the card's memory free. */
#include <signal.h>

#include "gpu/check.h"
#include "monitor/isolation.h"

static void kill_job(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", JOB("plain"))), next;
	pid_t pid = job_expect_ready(&job);

	(void)unused;
	next = job_queue();
	must(kill(pid, SIGKILL));
	job_see_through(&next);
	must_give(program_finish(&job), 128 + SIGKILL);
}

static void leave_worker(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", JOB("parent"))), next;

	(void)unused;
	job_expect_ready(&job);
	must(program_wait(&job));
	expect_locked();
	next = job_queue();
	program_finish(&job);
	job_see_through(&next);
}

/* The job's input stays open, so nothing but `run` can have ended it. */
static void run_out_of_time(const char *unused)
{
	struct program job, next;

	(void)unused;
	job = program_start(GPULOCK("run", "-d0", text_of("--time=%dms", time_to_start(0)),
				    "--kill-after=200ms", JOB("stubborn")));
	job_expect_ready(&job);
	next = program_start(GPULOCK("run", "-d0", "--ignore-outsiders", JOB("plain")));
	job_see_through(&next);
	must_give(program_wait(&job), ENDED);
}

static void save_in_time(const char *unused)
{
	struct program job, next;

	(void)unused;
	job = program_start(GPULOCK("run", "-d0", text_of("--time=%dms", time_to_start(1000)),
				    "--signal=USR1@1s", JOB("saver")));
	job_expect_ready(&job);
	next = program_start(GPULOCK("run", "-d0", "--ignore-outsiders", JOB("plain")));
	program_expect(&job, "saved at USR1");
	program_expect(&job, "saved at TERM");
	job_see_through(&next);
	must_give(program_wait(&job), ENDED);
}

static void cancel_job(const char *unused)
{
	struct program job, next;
	pid_t pid;

	(void)unused;
	if (gpulock_isolation_is_gvisor())
		skip("gVisor does not show who has a lock, so cancel believes nobody");
	job = program_start(GPULOCK("run", "-d0", "--kill-after=200ms", JOB("stubborn")));
	pid = job_expect_ready(&job);
	next = job_queue();
	must(program_run(GPULOCK("cancel", text_of("%d", pid)), NULL));
	job_see_through(&next);
	must_give(program_wait(&job), 128 + SIGKILL);
}

static void give_way(const char *unused)
{
	struct program filler = program_start(GPULOCK("run", "-d0", "--yield", JOB("plain"))), next;

	(void)unused;
	job_expect_ready(&filler);
	next = program_start(GPULOCK("run", "-d0", "--ignore-outsiders", JOB("plain")));
	job_see_through(&next);
	must_give(program_wait(&filler), NOT_OBTAINED);
}

static void kill_orphan(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", "--orphans=kill", JOB("parent"))),
		       next;

	(void)unused;
	job_expect_ready(&job);
	must(program_wait(&job));
	next = program_start(GPULOCK("run", "-d0", "-n", JOB("plain")));
	job_see_through(&next);
}

static void kill_wrapper(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", "--orphans=kill",
						   "--kill-after=200ms", JOB("stubborn"))),
		       next;

	(void)unused;
	job_expect_ready(&job);
	next = job_queue();
	must(kill(job.pid, SIGKILL));
	job_see_through(&next);
}

void check_endings(void)
{
	run_check("a job saves a checkpoint from the card under --time", save_in_time, NULL);
	run_check("cancel ends a job, and the next has its memory", cancel_job, NULL);
	run_check("--yield gives way, and the next has its memory", give_way, NULL);
	run_check("after SIGKILL, the next run has the job's memory", kill_job, NULL);
	run_check("a worker that outlives its command keeps the card", leave_worker, NULL);
	run_check("--time ends a job that ignores SIGTERM", run_out_of_time, NULL);
	run_check("--orphans=kill ends a worker", kill_orphan, NULL);
	run_check("--orphans=kill ends the job if run itself is killed", kill_wrapper, NULL);
}
