// SPDX-License-Identifier: MIT
/* check-gpu itself, on fake machines. */
#include <stdio.h>

#include "support/actor.h"
#include "support/command.h"
#include "support/machine.h"

static struct command command;

static void enter_with_cards(const char *description, const char *first, const char *second)
{
	machine_with_drivers(description);
	machine_add_nvidia(0, first);
	machine_add_nvidia(1, second);
	machine_enter();
}

static const char *check_gpu(int expected)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s:%s", build_path("tests/doubles"), getenv("PATH"));
	setenv("PATH", path, 1);
	/* Real frameworks would not get far on the doubles. */
	setenv("PYTHON", "no-such-python", 1);
	assert_runs(&command,
		    ARGV(build_path("tests/gpu/check-gpu"), build_path("gpulock"),
			 source_path("tests/gpu/frameworks.py")),
		    expected);
	return command.out.text;
}

static int count(const char *text, const char *part)
{
	int found = 0;

	for (; (text = strstr(text, part)); text++)
		found++;
	return found;
}

static void all_but_the_frameworks_pass_on_linked_cards(void)
{
	setenv("DOUBLE_MEMORY", scratch_path("memory"), 1);
	enter_with_cards(
		"gpu name=Slow memory=64M nvlink=1; gpu name=Fast speed=9 memory=64M nvlink=1",
		"Slow", "Fast");
	assert_contains(check_gpu(0), " 0 failed, 5 skipped");
	assert_int_equal(count(command.out.text, "it is not installed"), 5);
}

static void it_passes_under_mig(void)
{
	setenv("DOUBLE_MEMORY", scratch_path("memory"), 1);
	machine_with_drivers("gpu mig=2 memory=64M");
	machine_write("/dev/nvidia0", "");
	machine_enter();
	assert_contains(check_gpu(0), "named by NVML");
}

/* With no list in /proc, and one PID for every process. */
static void it_passes_as_under_gvisor(void)
{
	pid_t pid;

	if (geteuid())
		machine_skip("needs root");
	setenv("DOUBLE_MEMORY", scratch_path("memory"), 1);
	machine_with_drivers("gpu memory=64M; one_pid 1");
	machine_write("/dev/nvidia0", "");
	machine_enter();
	pid = fork_container();
	if (pid)
		_exit(!!sandbox_wait(pid));
	assert_contains(check_gpu(0), "ok   --idle starts beside a sharer");
}

/* These cards look alike but are not in PCI order, their memory never runs out, and NVML lies. */
static void it_can_fail(void)
{
	enter_with_cards("gpu memory=64M nvlink=1 mode=3 curt=1; gpu speed=9 memory=64M nvlink=1",
			 NULL, NULL);
	assert_contains(check_gpu(1), "ordinal 0 is " GPU_ID(0) " to us");
	assert_contains(command.out.text, "FAIL so are their health");
	assert_contains(command.out.text, "FAIL so are their links");
	assert_contains(command.out.text, "FAIL without the lock");
	assert_contains(command.out.text, "FAIL status shows a job");
	assert_contains(command.out.text, "FAIL --idle waits");
}

static void it_skips_without_a_gpu(void)
{
	machine_with_drivers("stub");
	machine_enter();
	check_gpu(77);
	setenv("GPULOCK_REQUIRE_GPU", "1", 1);
	check_gpu(1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(all_but_the_frameworks_pass_on_linked_cards),
		machine_test(it_passes_under_mig),
		machine_test(it_passes_as_under_gvisor),
		machine_test(it_can_fail),
		machine_test(it_skips_without_a_gpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
