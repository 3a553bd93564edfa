// SPDX-License-Identifier: MIT
/* What `gpulock run` does about outsiders, end to end. */
#include "monitor/scene.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "support/locks.h"

#define SHOW_IDS "sh", "-c", "echo $GPULOCK_IDS"

static struct command command;

static void a_card_without_outsiders_is_preferred(void)
{
	scene_enter();
	scene_describe("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_runs(&command, GPULOCK("run", SHOW_IDS), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
	assert_runs(&command, GPULOCK("run", "-d0", "--ignore-outsiders", SHOW_IDS), 0);
	assert_string_equal(command.out.text, GPU_ID(0) "\n");
	assert_int_equal(machine_calls("nvmlInit"), 2);
}

static void idle_waits_until_the_last_jobs_memory_is_freed(void)
{
	pid_t last;

	scene_enter();
	last = scene_start(NULL, NULL);
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", last);
	command_start(&command, GPULOCK("run", "-d0", "--idle", SHOW_IDS), NULL);
	command_expect_error(&command, text_of("pid %d", last));
	assert_string_equal(command.out.text, "");
	scene_describe("gpu; gpu");
	assert_finishes(&command, 0);
	assert_string_equal(command.out.text, GPU_ID(0) "\n");
}

static void idle_times_out_naming_the_process(void)
{
	const char *last_line;

	scene_enter();
	scene_describe("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_runs(&command, GPULOCK("run", "-d0", "--idle", "-n", SHOW_IDS), 75);
	assert_in_order(command.err.text, "pid 1", "with 20G");
	assert_runs(&command, GPULOCK("run", "-d0", "--idle", "-w1.5", SHOW_IDS), 75);
	last_line = memrchr(command.err.text, '\n', command.err.length - 1);
	assert_in_order(last_line ? last_line : command.err.text, "pid 1", "with 20G");
	assert_string_equal(command.out.text, "");
}

static void a_small_idle_process_does_not_block_the_card(void)
{
	scene_enter();
	scene_describe("gpu used=400M; gpu; process pid=1 memory=300M");
	assert_runs(&command, GPULOCK("run", "-d0", "--idle", "-n", "true"), 0);
	assert_runs(&command, GPULOCK("run", "-d0", "--idle", "--idle-mem=200M", "-n", "true"), 75);
}

/* The child that scans /proc for it has its descriptors too. */
static void a_caller_with_the_card_open_is_no_outsider_to_itself(void)
{
	struct gpulock_request *request;
	struct gpulock_lock *lock;

	machine_without("libnvidia-ml.so.1");
	/* The scan sees other suites too, and none of them has this card. */
	machine_add_nvidia(9, NULL);
	machine_enter();
	if (unlink("/dev/nvidia9") || mknod("/dev/nvidia9", S_IFCHR | 0600, makedev(195, 9)))
		skip_because("needs to make a device node");
	require(!gpulock_request_new(&request) && !gpulock_request_set_timeout(request, 0) &&
		!gpulock_request_set_flags(request, GPULOCK_REQUIRE_IDLE));
	scene_open("/dev/nvidia9");
	assert_int_equal(gpulock_acquire(request, &lock), 0);
	gpulock_release(lock);
	/* Any other child is one. */
	scene_start(NULL, NULL);
	assert_int_equal(gpulock_acquire(request, &lock), -EBUSY);
	gpulock_request_free(request);
}

static void a_signal_ends_the_wait_for_a_hung_driver(void)
{
	scene_enter();
	scene_describe("gpu; gpu; hang nvml");
	command_start(&command, GPULOCK("run", "-d0", "--idle", SHOW_IDS), NULL);
	scene_await_call("nvmlInit", 0);
	require(!kill(command.pid, SIGINT));
	assert_finishes(&command, KILLED_BY(SIGINT));
	assert_string_equal(command.out.text, "");
}

static void a_slow_driver_does_not_cost_a_waiter_its_turn(void)
{
	struct command later;

	scene_enter();
	scene_describe("gpu; gpu; hang nvml");
	command_start(&command, GPULOCK("run", "-d0", "--idle", SHOW_IDS), NULL);
	scene_await_call("nvmlInit", 0);
	await(count_lock_files(".ticket"));
	/* For longer than a ticket lasts untouched. */
	assert_runs(&later, GPULOCK("run", "-d0", "-w4.5", "true"), 75);
	assert_contains(later.err.text, "promised");
	scene_describe("gpu; gpu");
	assert_finishes(&command, 0);
}

static void a_holder_passes_an_idle_waiter_that_may_be_waiting_for_it(void)
{
	struct actor *name;

	scene_enter();
	name = start_holder(NULL, "name=x");
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", name->pid);
	command_start(&command, GPULOCK("run", "-d0,1", "--idle", "true"), NULL);
	command_expect_error(&command, "without a lock");
	assert_contains(scene_json(), "\"reason\": \"outsiders\"");
	start_holder(&(struct role){ .token = name->last.token }, "device=1");
	kill(command.pid, SIGKILL);
	command_finish(&command);
}

static void a_wait_for_idleness_times_out_on_a_hung_driver(void)
{
	scene_enter();
	scene_describe("gpu; gpu; hang nvml");
	assert_runs(&command, GPULOCK("run", "-d0", "--idle", "-w0.5", SHOW_IDS), 75);
	assert_string_equal(command.out.text, "");
}

static void a_card_for_one_process_is_not_shared(void)
{
	scene_enter();
	scene_describe("gpu mode=3; gpu");
	assert_runs(&command,
		    GPULOCK("run", "-d0", "--shared", build_path("gpulock"), "status", "--json"),
		    0);
	assert_contains(command.out.text, "\"shared\": false");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_card_without_outsiders_is_preferred),
		machine_test(idle_waits_until_the_last_jobs_memory_is_freed),
		machine_test(idle_times_out_naming_the_process),
		machine_test(a_small_idle_process_does_not_block_the_card),
		machine_test(a_caller_with_the_card_open_is_no_outsider_to_itself),
		machine_test(a_signal_ends_the_wait_for_a_hung_driver),
		machine_test(a_slow_driver_does_not_cost_a_waiter_its_turn),
		machine_test(a_holder_passes_an_idle_waiter_that_may_be_waiting_for_it),
		machine_test(a_wait_for_idleness_times_out_on_a_hung_driver),
		machine_test(a_card_for_one_process_is_not_shared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
