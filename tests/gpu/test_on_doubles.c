// SPDX-License-Identifier: MIT
/* check-gpu itself: it passes on sound machines, and each check fails where it should. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "support/actor.h"
#include "support/command.h"
#include "support/machine.h"

#define CARD "gpu memory=8G; working; "
#define ALL NULL

static struct command command;
static const char *gpulock;

/* Real frameworks would not get far on the doubles, so standin.py plays them. */
static bool find_python(void)
{
	static const char *const names[] = { "torch", "jax", "cupy", "tensorflow" };
	static const char *const pythons[] = { "python3", "/usr/bin/python3" };
	static const char trial[] = "import ctypes, pytest, sys; ctypes.CDLL(sys.argv[1])";

	for (size_t i = 0; i < COUNT_OF(names); i++)
		write_file(scratch_path("python/%s.py", names[i]),
			   "import standin\nstandin.play(__name__)\n");
	setenv("PYTHONPATH", scratch_path("python"), 1);
	for (size_t i = 0; i < COUNT_OF(pythons); i++)
		if (!command_complete(&command, ARGV("env", pythons[i], "-c", trial,
						     build_path("libgpulock.so.1"))))
			return !setenv("PYTHON", pythons[i], 1);
	return false;
}

static void need_python(void)
{
	if (!find_python())
		skip_because(
			"needs a Python that has pytest, and can load this build of the library");
}

static void enter(const char *description, int cards_in_proc)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s:%s", build_path("tests/doubles"), getenv("PATH"));
	setenv("PATH", path, 1);
	setenv("PYTHON", "no-such-python", 1);
	setenv("DOUBLE_MEMORY", scratch_path("memory"), 1);
	machine_with_drivers(description);
	unsetenv("DOUBLE_LOG");
	machine_write("/dev/nvidia0", "");
	machine_write("/dev/nvidia-uvm", "");
	for (int i = 0; i < cards_in_proc; i++)
		machine_add_nvidia(i, NULL);
	machine_enter();
}

/* What follows the option is words of the titles. */
#define check_gpu(expected, option, ...) run_check_gpu(expected, option, ARGV(__VA_ARGS__))

static const char *run_check_gpu(int expected, const char *option, const char *const words[])
{
	const char *argv[32] = { build_path("tests/gpu/check-gpu"), option ? option : "--",
				 gpulock ? gpulock : build_path("gpulock"), source_path(".") };

	for (size_t i = 0; words[i]; i++)
		argv[4 + i] = words[i];
	command_start(&command, argv, NULL);
	/* Each result comes as it is known, and renews the patience. */
	while (expected != 77 && !strstr(command.out.text, " not reached, in "))
		command_expect(&command, "\n");
	assert_finishes(&command, expected);
	return command.out.text;
}

static void assert_fails(const char *title, const char *reason)
{
	assert_contains(check_gpu(1, NULL, title), "\n0 passed, 1 failed");
	assert_contains(command.out.text, reason);
}

/* For what should have been ended, and so makes the check wait until it is out of time. */
static void assert_waits_in_vain(const char *title)
{
	assert_contains(check_gpu(1, "-e5", title), "\n0 passed, 1 failed");
	assert_contains(command.out.text, "it ran out of time");
}

/* From now on the checks get a command that runs this line of shell first. */
static void spoil(const char *line)
{
	static char path[4096];
	char script[8192];

	snprintf(path, sizeof(path), "%s", scratch_path("spoiled"));
	snprintf(script, sizeof(script), "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", line,
		 build_path("gpulock"));
	write_file(path, script);
	require(!chmod(path, 0755));
	gpulock = path;
}

#define REPLACE(pattern, words)                                               \
	"for word; do shift; case $word in " pattern ") set -- \"$@\" " words \
	" ;; *) set -- \"$@\" \"$word\" ;; esac; done"
/* The command's driver lists nobody, though the checks' own does. */
#define BLIND "export DOUBLE_MACHINE='" CARD "fail nvmlDeviceGetComputeRunning 3'"

static int count(const char *part)
{
	int found = 0;

	for (const char *at = command.out.text; (at = strstr(at, part)); at++)
		found++;
	return found;
}

static void pass_on_one_card(const char *half)
{
	enter(CARD, 1);
	find_python();
	check_gpu(0, half, ALL);
	assert_int_equal(count("\nskip "), count("it takes two") + count("has no NVLink") +
						   count("there is no no-such-python"));
}

static void half_of_the_checks_pass_on_one_card(void)
{
	pass_on_one_card("-1");
}

static void so_does_the_other_half(void)
{
	pass_on_one_card("-2");
}

static void the_rest_passes_on_linked_cards(void)
{
	enter("gpu name=Slow memory=8G nvlink=1; gpu name=Fast speed=9 memory=8G nvlink=1", 0);
	machine_add_nvidia(0, "Slow");
	machine_add_nvidia(1, "Fast");
	assert_contains(check_gpu(0, NULL, "nvidia-smi", "mask", "ids ", "-g 2", "NVLink"),
			" 0 failed, 0 skipped");
}

static void it_passes_under_mig(void)
{
	enter("gpu mig=2 memory=16G", 0);
	assert_contains(check_gpu(0, NULL, "cards", "ids ", "mask", "outsider", "contender",
				  "unused", "marks", "--lazy", "overrun", "--max-idle", "release"),
			"named by NVML");
	assert_contains(command.out.text, "does not measure this device's load");
}

/* With no list in /proc, and one PID for every process. */
static void it_passes_as_under_gvisor(void)
{
	pid_t pid;

	need_root();
	enter(CARD "one_pid 1", 0);
	pid = fork_container();
	if (pid)
		_exit(!!sandbox_wait(pid));
	find_python();
	assert_contains(check_gpu(0, NULL, ALL), "ok   --idle starts beside a sharer");
	assert_contains(command.out.text, "skip an overrun is ended");
}

static void a_cold_card_slows_only_the_first_check(void)
{
	enter(CARD "cold 3500", 1);
	assert_contains(check_gpu(0, NULL, "unused card"), "\n1 passed");
	/* Each of these would start the card several times. */
	assert_contains(check_gpu(0, "-e20", "each way to run", "no contender"), "\n3 passed");
}

static void it_says_what_it_had_no_time_for(void)
{
	enter(CARD "hang cuMemAlloc", 1);
	assert_contains(check_gpu(1, "-t2", "second contender", "overrun"),
			"\n0 passed, 0 failed, 0 skipped, 2 not reached");
	assert_contains(command.out.text, "late an overrun is ended\n");
	check_gpu(1, NULL, "no title has this");
}

static void it_skips_without_a_gpu(void)
{
	enter("stub", 0);
	check_gpu(77, NULL, ALL);
	setenv("GPULOCK_REQUIRE_GPU", "1", 1);
	assert_runs(
		&command,
		ARGV(build_path("tests/gpu/check-gpu"), build_path("gpulock"), source_path(".")),
		1);
}

/* These cards look alike but are not in PCI order, their memory never runs out, and NVML lies. */
static void a_lying_driver_fails(void)
{
	enter("gpu memory=8G nvlink=1 mode=3 curt=1; gpu speed=9 memory=8G nvlink=1", 2);
	unsetenv("DOUBLE_MEMORY");
	assert_fails("ids are", "ordinal 0 is " GPU_ID(0) " to us");
	assert_contains(check_gpu(1, NULL, "'0gpu'", "' 0'", "'+0'", "'-0'", "'0,UUID'"),
			"\n0 passed, 5 failed");
	assert_fails("health", "we disagree about its mode");
	assert_fails("links", "link level");
	assert_fails("without the lock", "both allocations fit");
	assert_fails("shows a job", "misses the job's memory");
	assert_fails("by default", "a job started where");
	assert_fails("under --idle", "a job started where");
}

static void a_failing_or_slow_driver_fails(void)
{
	enter(CARD "fail nvmlInit 999", 1);
	assert_fails("health", "telemetry: ");
	assert_fails("NVLink", "telemetry: ");
	machine_describe(CARD "slow nvmlDeviceGetFieldValues 2000");
	assert_fails("health", "too slow");
	assert_fails("NVLink", "too slow");
	machine_describe(CARD "fail cuInit 802");
	assert_fails("a probe", "gpulock_probe");
	machine_describe("gpu memory=8G used=2G");
	assert_fails("unused card", "status calls it");
	machine_describe(CARD "fail nvmlDeviceGetProcessUtilization 6");
	assert_fails("small outsider", "a job started where");
	machine_describe("gpu memory=8G");
	assert_fails("--max-idle", "shows as 0% load");
	require(open("/dev/nvidia-uvm", O_RDONLY) >= 0);
	assert_fails("a monitor", "has it too");
	machine_remove("/dev/nvidia0");
	machine_remove("/proc/driver/nvidia/gpus/0000:01:00.0/information");
	assert_fails("a monitor", "a job lacks");
}

static void a_driver_without_the_hook_fails(void)
{
	enter(CARD "late_hook", 1);
	assert_fails("calls a hook", "kept the old mask");
	machine_describe(CARD "no_hook");
	assert_fails("calls a hook", "did not call");
	assert_fails("--lazy holds", "without saying 'is held by'");
	assert_fails("--lazy ends a process", "a job started where");
	machine_describe(CARD);
	spoil(REPLACE("--lazy", ""));
	assert_fails("--lazy holds", "where 'started' was expected");
}

static void marks_on_a_copy_fail(void)
{
	enter(CARD, 1);
	assert_runs(&command, SHELL("cp -r lib copy"), 0);
	spoil("export LD_LIBRARY_PATH=${LD_LIBRARY_PATH%/lib}/copy");
	assert_fails("another lock directory", "has no mark");
	assert_fails("another mount namespace", "has no mark");
}

static void a_blind_watcher_fails(void)
{
	enter(CARD "gpu memory=8G", 2);
	spoil(BLIND "'; gpu memory=8G'");
	assert_waits_in_vain("outlived its job");
	assert_waits_in_vain("its own mask");
	assert_waits_in_vain("lost the hook");
	assert_waits_in_vain("overrun");
	assert_fails("adopts", "reserve");
}

static void wrong_endings_fail(void)
{
	enter(CARD, 1);
	spoil("export DOUBLE_MACHINE='gpu memory=8G'; " REPLACE("--max-idle=*", "--max-idle=1ms"));
	assert_fails("--max-idle", "was expected");
	spoil(REPLACE("--mem=*", "--mem=1G"));
	assert_fails("keeps to its budget", "was ended");
	spoil(REPLACE("--signal=*", "--kill-after=0"));
	assert_fails("checkpoint", "without saying 'saved");
}

static void missing_endings_fail(void)
{
	enter(CARD, 1);
	spoil(REPLACE("cancel", "cancel --dry-run"));
	assert_waits_in_vain("cancel");
	spoil(REPLACE("--yield", "--nice"));
	assert_waits_in_vain("--yield");
	spoil(REPLACE("--time=*", "--time=1m"));
	assert_waits_in_vain("at its limit");
	/* The reservation that this one leaves must not be in the way of the next. */
	spoil(REPLACE("release", "status"));
	assert_contains(check_gpu(1, NULL, "release waits", "after SIGKILL"),
			"\n1 passed, 1 failed");
	assert_contains(command.out.text, "release did not refuse");
}

static void frameworks_that_misbehave_fail(void)
{
	enter(CARD, 1);
	need_python();
	setenv("STANDIN", "eager", 1);
	assert_fails("first tensor", "where 'counted' was expected");
	assert_fails("cuda:0 for torch", "already initialised");
	setenv("STANDIN", "greedy", 1);
	assert_fails("pytest", "ran out of memory");
	assert_contains(check_gpu(1, NULL, "--cap", "preallocation"), "\n0 passed, 5 failed");
	setenv("STANDIN", "fussy", 1);
	assert_fails("obeyed by jax", "it does without gpulock");
	setenv("STANDIN", "blind", 1);
	assert_contains(check_gpu(0, NULL, "obeyed by jax"), "jax sees no GPU");
	machine_describe("gpu memory=8G; fail cuDeviceGetCount 3");
	assert_fails("CUDA is started by torch", "without saying 'refused'");
	machine_describe("gpu memory=8G");
	unsetenv("DOUBLE_MEMORY");
	assert_fails("NVML is started by torch", "a job started where");
}

/* Nearly all of the time goes in waiting, so the tests run side by side. */
int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(half_of_the_checks_pass_on_one_card),
		machine_test(so_does_the_other_half),
		machine_test(the_rest_passes_on_linked_cards),
		machine_test(it_passes_under_mig),
		machine_test(it_passes_as_under_gvisor),
		machine_test(a_cold_card_slows_only_the_first_check),
		machine_test(it_says_what_it_had_no_time_for),
		machine_test(it_skips_without_a_gpu),
		machine_test(a_lying_driver_fails),
		machine_test(a_failing_or_slow_driver_fails),
		machine_test(a_driver_without_the_hook_fails),
		machine_test(marks_on_a_copy_fail),
		machine_test(a_blind_watcher_fails),
		machine_test(wrong_endings_fail),
		machine_test(missing_endings_fail),
		machine_test(frameworks_that_misbehave_fail),
	};
	int failed = 0, status;

	for (size_t i = 0; i < COUNT_OF(tests); i++) {
		const struct CMUnitTest one[] = { tests[i] };
		pid_t pid = fork();

		if (!pid)
			return cmocka_run_group_tests(one, NULL, NULL);
		failed += pid < 0;
	}
	while (wait(&status) > 0)
		failed += status != 0;
	return failed;
}
