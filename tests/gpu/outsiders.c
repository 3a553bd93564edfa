// SPDX-License-Identifier: MIT
/* What `status` and `--idle` make of real jobs, with a lock and without. */
#include <stdlib.h>
#include <string.h>

#include "gpu/check.h"

/* A threshold that the job reaches, however small the card. */
static const char *idle_memory(void)
{
	static char option[48];

	snprintf(option, sizeof(option), "--idle-mem=%lluB",
		 MIN(strtoull(job_size(), NULL, 10) / 2, 1ULL << 30));
	return option;
}

/* The largest process that the driver has on the card, where the job's memory must show. */
static const struct occupant *find_job(const struct resource *card, pid_t pid)
{
	const struct occupant *largest = NULL;

	if (card->meter.memory_used != UNKNOWN &&
	    card->meter.memory_used < strtoll(job_size(), NULL, 10))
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

static void wait_for_outsider(const char *unused)
{
	struct program outsider = program_start(ARGV(JOB("plain"))), waiter;

	(void)unused;
	job_expect_ready(&outsider);
	waiter = program_start(GPULOCK("run", "-d0", "--idle", idle_memory(), JOB("plain")));
	printf("by%s", program_expect(&waiter, "in use without a lock by"));
	must(program_finish(&outsider));
	job_expect_ready(&waiter);
	must(program_finish(&waiter));
}

static void start_beside_sharer(const char *unused)
{
	struct program sharer;

	(void)unused;
	need_two_contexts();
	sharer = program_start(GPULOCK("run", "-d0", "--fraction=3/4", JOB("plain")));
	job_expect_ready(&sharer);
	if (program_run(
		    GPULOCK("run", "-d0", "--fraction=1/4", "--idle", idle_memory(), "-n", "true"),
		    NULL))
		fail("it took the sharer for an outsider");
	must(program_finish(&sharer));
}

void check_outsiders(void)
{
	run_check("status shows a job as the holder's", see_holder, NULL);
	run_check("and one with no lock as an outsider", see_outsider, NULL);
	run_check("--idle waits for an outsider, and then has its memory", wait_for_outsider, NULL);
	run_check("--idle starts beside a sharer", start_beside_sharer, NULL);
}
