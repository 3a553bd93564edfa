// SPDX-License-Identifier: MIT
/* `run --lazy`, and the driver's hook that it rests on. */
#include <stdlib.h>
#include <string.h>

#include "gpu/check.h"

static void call_hook(const char *unused)
{
	const char *mask;
	int code;

	(void)unused;
	setenv("CUDA_INJECTION64_PATH", text_of("%s/tests/gpu/hook.so", paths.build), 1);
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	code = start_cuda();
	mask = getenv("CUDA_VISIBLE_DEVICES");
	if (!mask || !*mask)
		fail("it did not call the hook");
	if (code)
		fail("it called the hook, but kept the old mask: cuInit gave %d", code);
}

/* The script runs the job twice, and waits for a line in between. */
static void lock_at_first_use(const char *unused)
{
	struct program holder, lazy;

	(void)unused;
	need_lazy();
	holder = job_hold();
	lazy = program_start(GPULOCK("run", "-d0", "--lazy", "--ignore-outsiders",
				     SHELL("echo started; \"$@\" && read again && \"$@\""),
				     JOB("plain")));
	program_expect_before(&lazy, "started", "gpulock:");
	program_expect(&lazy, "is held by");
	must(program_finish(&holder));
	job_expect_ready(&lazy);
	holder = job_queue();
	program_resume(&lazy);
	job_expect_ready(&holder);
	program_resume(&lazy);
	program_expect(&lazy, "is held by");
	must(program_finish(&holder));
	job_see_through(&lazy);
}

static void give_up(const char *unused)
{
	struct program holder, lazy;

	(void)unused;
	need_lazy();
	holder = job_hold();
	lazy = program_start(GPULOCK("run", "-d0", "--lazy", "-w200ms", SMALL_JOB("plain")));
	program_expect(&lazy, "gets no GPU");
	must_give(program_finish(&lazy), NOT_OBTAINED);
	must(program_finish(&holder));
}

static void lose_hook(const char *unused)
{
	struct program holder, stray;

	(void)unused;
	need_lazy();
	need_true_pids();
	need_two_contexts();
	holder = job_hold();
	stray = program_start(GPULOCK("run", "-d0", "--lazy", "env", "-u", "CUDA_INJECTION64_PATH",
				      SMALL_JOB("silent")));
	expect_stray_ended(&stray);
	must(program_finish(&holder));
}

void check_lazy(void)
{
	run_check("the driver calls a hook before it reads the mask", call_hook, NULL);
	run_check("--lazy holds the card only while CUDA is in use", lock_at_first_use, NULL);
	run_check("--lazy ends a process whose wait times out", give_up, NULL);
	run_check("--lazy ends a stray that lost the hook", lose_hook, NULL);
}
