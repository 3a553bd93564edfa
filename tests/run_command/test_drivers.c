// SPDX-License-Identifier: MIT
/* The options that depend on what the driver says, against doubles. */
#include "run_command/common.h"
#include "support/machine.h"

#define SHOW_MASK "printenv", "CUDA_VISIBLE_DEVICES"

static struct command run;

static void enter_with_two_gpus(const char *description)
{
	machine_with_drivers(description);
	machine_add_nvidia(0, NULL);
	machine_add_nvidia(1, NULL);
	machine_enter();
	use_witness();
}

static void the_mask_is_numbers_or_uuids(void)
{
	enter_with_two_gpus("gpu; gpu");
	assert_runs(&run, RUN("-d", "1,0", SHOW_MASK), 0);
	assert_string_equal(run.out.text, "1,0\n");
	assert_runs(&run, RUN("-d", "1", "--uuid", SHOW_MASK), 0);
	assert_string_equal(run.out.text, GPU_ID(1) "\n");
	assert_int_equal(machine_calls("cu"), 0);
}

static void a_card_that_an_outsider_uses_comes_last(void)
{
	enter_with_two_gpus("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_runs(&run, RUN(SHOW_MASK), 0);
	assert_string_equal(run.out.text, "1\n");
	assert_runs(&run, RUN("-n", "-d", "0", "true"), 75);
}

static void idle_waits_for_memory_to_be_freed(void)
{
	enter_with_two_gpus("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_runs(&run, RUN("--idle", "-n", "-d", "0", "true"), 75);
	assert_contains(run.err.text, "(pid 1,");
	command_start(&run, RUN("--idle", "-d", "0", "true"), NULL);
	command_expect_error(&run, "(pid 1,");
	machine_describe("gpu; gpu");
	assert_finishes(&run, 0);
}

static void a_small_idle_process_is_not_in_the_way(void)
{
	enter_with_two_gpus("gpu used=300M; gpu; process pid=1 memory=300M");
	assert_runs(&run, RUN("--idle", "-n", "-d", "0", "true"), 0);
	assert_runs(&run, RUN("--idle", "--idle-mem", "200M", "-n", "-d", "0", "true"), 75);
}

static void a_stub_is_a_skip_and_a_broken_host_is_not(void)
{
	machine_with_drivers("stub");
	machine_enter();
	assert_runs(&run, RUN("--skip-no-gpu", "echo"), 77);
	assert_contains(run.err.text, "stub");
	assert_string_equal(run.out.text, "");
	machine_describe("gpu; fail cuInit 803");
	assert_runs(&run, RUN("--skip-no-gpu", "echo"), 125);
	assert_string_equal(run.out.text, "");
}

static void the_placeholder_is_announced(void)
{
	machine_with_drivers("stub");
	machine_enter();
	assert_runs(&run, RUN("printenv", "GPULOCK_IDS"), 0);
	assert_string_equal(run.out.text, "index-0\n");
	assert_contains(run.err.text, "placeholder index-0");
	assert_runs(&run, RUN("-q", "true"), 0);
	assert_string_equal(run.err.text, "");
	setenv("GPULOCK_REQUIRE_GPU", "1", 1);
	assert_runs(&run, RUN("true"), 125);
	assert_contains(run.err.text, "GPULOCK_REQUIRE_GPU");
}

/* Leaves a witness with both cards open, as any CUDA program or monitor has them. */
static void leave_witness(const char *limit, const char *description, const char *process)
{
	char text[256];

	unlink(scratch_path("told"));
	machine_describe("gpu; gpu");
	command_start(&run,
		      RUN("-d", "0", "-t", limit, "--kill-after", "0", "sh", "-c",
			  "exec 3<&0; witness <&3 4</dev/nvidia0 5</dev/nvidia1 & until [ -e told "
			  "]; do sleep 0.01; done"),
		      NULL);
	snprintf(text, sizeof(text), "%s; process %s pid=%d", description, process ? process : "",
		 expect_witness(&run));
	machine_describe(process ? text : description);
	write_file(scratch_path("told"), "");
}

static bool keeps_the_lock(const char *description, const char *process)
{
	struct command next;
	bool held;

	leave_witness("1h", description, process);
	require(command_wait(&run) == 0);
	held = command_complete(&next, RUN("-n", "--ignore-outsiders", "-d", "0", "true"));
	assert_contains(run.err.text, held ? "with a GPU open" : "without the lock");
	command_finish(&run);
	assert_runs(&next, RUN("--ignore-outsiders", "-d", "0", "true"), 0);
	return held;
}

static void only_work_on_the_locked_card_prolongs_the_lock(void)
{
	enter_with_two_gpus("gpu; gpu");
	assert_true(keeps_the_lock("gpu; gpu", "gpu=0"));
	assert_false(keeps_the_lock("gpu; gpu", NULL));
	assert_false(keeps_the_lock("gpu; gpu used=2G", "gpu=1 memory=2G"));
	/* Where the driver's list cannot be trusted, having the card open is enough. */
	assert_true(keeps_the_lock("gpu; gpu; process pid=4194000", NULL));
	assert_true(keeps_the_lock("gpu used=2G; gpu", NULL));
	assert_true(keeps_the_lock("gpu; gpu; fail nvmlInit 999", NULL));
}

static void the_time_limit_covers_a_worker_even_if_the_driver_hangs(void)
{
	static const char *const machines[] = { "gpu; gpu", "gpu; gpu; hang nvml" };
	struct command next;

	enter_with_two_gpus("gpu; gpu");
	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		leave_witness("2", machines[i], "gpu=0");
		command_expect_end(&run);
		machine_describe("gpu; gpu");
		assert_runs(&next, RUN("-d", "0", "true"), 0);
		command_finish(&run);
	}
}

static int try_from_another_directory(void)
{
	struct command other;

	return command_complete(&other, SHELL("GPULOCK_DIR=$PWD/other gpulock run -n -d 0 true"));
}

static void the_commands_copies_count_in_other_directories_until_the_release(void)
{
	pid_t command;

	use_witness();
	machine_with_drivers("gpu");
	command_start(&run, RUN("witness"), NULL);
	command = expect_witness(&run);
	kill_all_but(command);
	assert_int_equal(try_from_another_directory(), 75);
	command_finish(&run);
	await_end(command);
	command_start(&run, RUN("sh", "-c", "exec 3<&0; setsid witness <&3 &"), NULL);
	assert_int_equal(command_wait(&run), 0);
	expect_witness(&run);
	assert_int_equal(try_from_another_directory(), 0);
	command_finish(&run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(the_mask_is_numbers_or_uuids),
		machine_test(a_card_that_an_outsider_uses_comes_last),
		machine_test(idle_waits_for_memory_to_be_freed),
		machine_test(a_small_idle_process_is_not_in_the_way),
		machine_test(a_stub_is_a_skip_and_a_broken_host_is_not),
		machine_test(the_placeholder_is_announced),
		machine_test(only_work_on_the_locked_card_prolongs_the_lock),
		machine_test(the_commands_copies_count_in_other_directories_until_the_release),
		machine_test(the_time_limit_covers_a_worker_even_if_the_driver_hangs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
