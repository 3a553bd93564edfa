// SPDX-License-Identifier: MIT
/* `reserve` and `release`, which know a job by its token and by what the driver lists. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/listing.h"
#include "gpu/check.h"

#define UVM "/dev/nvidia-uvm"

/* Each command has a shell of its own, as under an editor. They read the variables from a file. */
#define RESERVED SHELL(". ./variables && exec \"$@\"")

static void reserve(const char *limit)
{
	must(program_run(ARGV(SHELL("\"$@\" >variables"), paths.gpulock, "reserve", "-d0", limit),
			 NULL));
}

static void reserve_and_release(const char *unused)
{
	struct program job, next;
	const struct resource *card;
	const char *text;
	pid_t pid;

	(void)unused;
	reserve("--time=1m");
	job = program_start(ARGV(RESERVED, JOB("plain")));
	pid = job_expect_ready(&job);
	card = first_card(take_snapshot());
	for (size_t i = 0; i < card->occupant_count; i++)
		if (card->occupants[i].use->listed && card->occupants[i].outsider &&
		    !is_desktop(card->occupants[i].use))
			fail("its job is taken for an outsider");
	if (!program_run(ARGV(RESERVED, paths.gpulock, "release"), &text) ||
	    !strstr(text, text_of("%d", pid)))
		fail("release did not refuse, naming pid %d", pid);
	next = job_queue();
	must(program_finish(&job));
	expect_locked();
	must(program_run(ARGV(RESERVED, paths.gpulock, "release"), NULL));
	job_see_through(&next);
}

/* The editor has started CUDA, and so has the card open, but it has no context. */
static void reach_limit(const char *unused)
{
	struct program job, editor, next;

	(void)unused;
	need_true_pids();
	reserve(text_of("--time=%dms", time_to_start(0)));
	editor = program_start(ARGV(RESERVED, SMALL_JOB("onlooker")));
	job = program_start(ARGV(RESERVED, JOB("plain")));
	job_expect_ready(&editor);
	job_expect_ready(&job);
	next = program_start(GPULOCK("run", "-d0", "--ignore-outsiders", JOB("plain")));
	job_see_through(&next);
	must_give(program_wait(&job), 128 + SIGTERM);
	if (program_finish(&editor))
		fail("a process that was not on the card was ended too");
}

static void adopt(const char *unused)
{
	struct program job, next;
	const char *pid;

	(void)unused;
	need_true_pids();
	job = program_start(ARGV(JOB("plain")));
	pid = text_of("--pid=%d", job_expect_ready(&job));
	must(program_run(GPULOCK("reserve", "-w10", pid), NULL));
	next = job_queue();
	must(program_finish(&job));
	job_see_through(&next);
}

static bool has_uvm_open(pid_t pid)
{
	struct listing fds;
	bool found = false;

	must(gpulock_listing_open(&fds, AT_FDCWD, "/proc/%d/fd", pid));
	while (gpulock_listing_next(&fds)) {
		char target[32] = "";

		found |= readlinkat(fds.fd, fds.name, target, sizeof(target) - 1) > 0 &&
			 !strcmp(target, UVM);
	}
	gpulock_listing_close(&fds);
	return found;
}

/* That is how the two are told apart where the driver does not list our PIDs. */
static void tell_job_from_monitor(const char *unused)
{
	struct program job = program_start(ARGV(SMALL_JOB("plain")));
	pid_t pid = job_expect_ready(&job);

	(void)unused;
	if (access(UVM, F_OK))
		skip("there is no " UVM);
	if (!has_uvm_open(pid) || gpulock_scan_has_gpu(pid) != 1)
		fail("a job lacks that or its card's node");
	if (has_uvm_open(settings.bystander))
		fail("a process that has only started NVML has it too");
	must(program_finish(&job));
}

void check_reservations(void)
{
	run_check("a job has " UVM " open, and a monitor has not", tell_job_from_monitor, NULL);
	run_check("reserve holds the card, and release waits for its work", reserve_and_release,
		  NULL);
	run_check("reserve ends only what is on the card at its limit", reach_limit, NULL);
	run_check("reserve --pid adopts a job that has no lock", adopt, NULL);
}
