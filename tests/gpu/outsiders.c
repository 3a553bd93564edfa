// SPDX-License-Identifier: MIT
/* What `status` and `run` make of real jobs, with a lock and without. */
#include <string.h>

#include "gpu/check.h"

/* The largest process that the driver has on the card, where the job's memory must show. */
static const struct occupant *find_job(const struct resource *card, pid_t pid)
{
	const struct occupant *largest = NULL;

	if (card->meter.memory_used != UNKNOWN &&
	    card->meter.memory_used < (int64_t)most_of_the_card())
		fail("status misses the job's memory");
	for (size_t i = 0; i < card->occupant_count; i++)
		if (card->occupants[i].use->listed &&
		    (!largest || card->occupants[i].use->memory > largest->use->memory))
			largest = &card->occupants[i];
	if (!largest)
		skip("its memory shows, but the driver lists no process");
	if (largest->use->pid != pid)
		printf("the driver calls process %d pid %d\n", pid, largest->use->pid);
	return largest;
}

static void expect_status(const char *word)
{
	const char *text;

	must(program_run(GPULOCK("status"), &text));
	if (!strstr(text, word))
		fail("status does not say '%s'", word);
}

static void see_holder(const char *unused)
{
	struct program job = program_start(GPULOCK("run", "-d0", "--label=the-job", JOB("plain")));
	pid_t pid = job_expect_ready(&job);

	(void)unused;
	expect_status("the-job");
	if (!find_job(first_card(take_snapshot()), pid)->holder)
		fail("its process is not put down to the holder");
	must(program_finish(&job));
}

static void see_outsider(const char *unused)
{
	struct program job = program_start(ARGV(JOB("plain")));
	pid_t pid = job_expect_ready(&job);

	(void)unused;
	if (!find_job(first_card(take_snapshot()), pid)->outsider)
		fail("its process is not taken for an outsider");
	expect_status("no lock");
	must(program_finish(&job));
}

static void wait_for_outsider(const char *option)
{
	struct program outsider, waiter;

	need_large_card();
	outsider = program_start(ARGV(JOB("plain")));
	job_expect_ready(&outsider);
	waiter = program_start(GPULOCK("run", "-d0", option ? option : "--", JOB("plain")));
	printf("by%s", program_expect(&waiter, "in use without a lock by"));
	must(program_finish(&outsider));
	job_see_through(&waiter);
}

/* Its context and its megabyte are under the threshold, so only its load can count. */
static void wait_for_small_outsider(const char *unused)
{
	struct program outsider = program_start(ARGV(SMALL_JOB("busy"))), waiter;

	(void)unused;
	job_expect_ready(&outsider);
	await_load();
	waiter = program_start(GPULOCK("run", "-d0", "-w10", "echo", "ready "));
	printf("by%s", program_expect(&waiter, "in use without a lock by"));
	program_resume(&outsider);
	program_expect(&waiter, "ready ");
	must(program_finish(&waiter));
	must(program_finish(&outsider));
}

static void start_beside_sharer(const char *unused)
{
	struct program sharer;

	(void)unused;
	need_two_contexts();
	need_large_card();
	sharer = program_start(GPULOCK("run", "-d0", "--fraction=3/4", JOB("plain")));
	job_expect_ready(&sharer);
	if (program_run(GPULOCK("run", "-d0", "--fraction=1/4", "--idle", "-n", "true"), NULL))
		fail("it took the sharer for an outsider");
	must(program_finish(&sharer));
}

void check_outsiders(void)
{
	run_check("by default run waits for an outsider, and then has its memory",
		  wait_for_outsider, NULL);
	run_check("status shows a job as the holder's", see_holder, NULL);
	run_check("status shows one with no lock as an outsider", see_outsider, NULL);
	run_check("a small outsider blocks only while it computes", wait_for_small_outsider, NULL);
	run_check("an outsider is waited for under ", wait_for_outsider, "--idle");
	run_check("--idle starts beside a sharer", start_beside_sharer, NULL);
}
