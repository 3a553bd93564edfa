// SPDX-License-Identifier: MIT
/* Cards that must not be handed out, and the others beside them. */
#include <sys/eventfd.h>

#include "device/expect.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"
#include "support/actor.h"
#include "support/command.h"

#define SHOW_MASK "printenv", "CUDA_VISIBLE_DEVICES"

static struct command command;

static void add_three(const char *description)
{
	machine_with_drivers(description);
	for (int i = 0; i < 3; i++) {
		machine_add_nvidia(i, NULL);
		machine_plug(i, i, -1);
	}
}

static void enter_with_three(const char *description)
{
	add_three(description);
	machine_enter();
}

static void lose_the_first(void)
{
	machine_describe("gpu error=15; gpu; gpu");
	machine_unplug(0);
}

/* The ids that a request gets, or why it fails. */
static const char *granted(const char *words)
{
	static char text[1024];
	struct gpulock_lock *lock;
	int error = acquire_words(words, &lock);

	snprintf(text, sizeof(text), "%s", error ? gpulock_message() : "");
	for (int i = 0; !error && gpulock_lock_id(lock, i); i++)
		gpulock_text_append(text, sizeof(text), "%s%s", i ? "," : "",
				    gpulock_lock_id(lock, i));
	gpulock_release(lock);
	return text;
}

static void each_fault_is_read_from_the_driver(void)
{
	static const struct {
		const char *machine;
		enum health health;
	} cases[] = {
		{ "gpu; gpu; gpu error=15", HEALTH_LOST },
		{ "gpu; gpu; gpu error=999", HEALTH_UNRESPONSIVE },
		{ "gpu; gpu", HEALTH_UNRESPONSIVE },
		{ "gpu; gpu; gpu error=16", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=1", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=2 mode=2", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=3", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=4", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=6", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=7", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu recovery=99", HEALTH_NEEDS_RESET },
		{ "gpu; gpu; gpu mode=2", HEALTH_PROHIBITED },
		{ "gpu; gpu; gpu recovery=5 mode=3", HEALTHY },
		{ "gpu; gpu; gpu mode=2 recovery=1 curt=1", HEALTHY },
	};

	add_three("");
	for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
		machine_describe(cases[i / 2].machine);
		/* The second way lists the cards anew. */
		assert_int_equal(find(i % 2 ? NEED_MEMORY : NEED_HEALTH), 0);
		assert_int_equal(inventory.count, 3);
		assert_int_equal(inventory.devices[1].health, HEALTHY);
		assert_string_equal(inventory.devices[2].id, GPU_ID(2));
		assert_int_equal(inventory.devices[2].health, cases[i / 2].health);
	}
}

static void the_bus_shows_a_lost_card_without_the_driver(void)
{
	add_three("gpu; gpu; gpu");
	machine_unplug(1);
	machine_unplug(2);
	machine_write("/sys/bus/pci/devices/0000:03:00.0/power/runtime_status", "suspended\n");
	assert_int_equal(find(0), 0);
	assert_int_equal(inventory.devices[0].health, HEALTHY);
	assert_int_equal(inventory.devices[1].health, HEALTH_LOST);
	assert_int_equal(inventory.devices[2].health, HEALTHY);
	assert_int_equal(machine_calls("nvml") + machine_calls("cuInit"), 0);
}

static void only_healthy_cards_are_chosen(void)
{
	enter_with_three("gpu mode=2; gpu recovery=1; gpu");
	assert_string_equal(granted("gpus=1"), GPU_ID(2));
	assert_string_equal(granted("gpus=all"), GPU_ID(2));
	assert_string_equal(granted("device=" GPU_ID(0) "," GPU_ID(2) " gpus=1"), GPU_ID(2));
	assert_int_equal(machine_calls("nvmlInit"), 1);
	assert_refused(try_words("gpus=2"), EIO, GPU_ID(0) " is in prohibited compute mode");
	assert_refused(try_words("device=" GPU_ID(1) " shared"), EIO, "needs a reset");
	assert_refused(try_words("gpus=4"), ENODEV, "only 3");
	machine_describe("gpu; gpu; gpu");
	assert_refused(try_words("gpus=2"), EIO, "prohibited");
	assert_string_equal(granted("gpus=2"), GPU_ID(0) "," GPU_ID(1));
}

static void the_command_keeps_the_numbers_and_exports_uuids(void)
{
	enter_with_three("");
	lose_the_first();
	assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "-d0", "true"), 125);
	assert_contains(command.err.text, GPU_ID(0) " has fallen off the bus");
	assert_runs(&command, GPULOCK("run", "-d1", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
	assert_runs(&command, GPULOCK("run", "-gall", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "," GPU_ID(2) "\n");
	set_mask("2");
	assert_runs(&command, GPULOCK("run", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(2) "\n");
}

/* CUDA still counts it, and many programs fail on a UUID. */
static void a_prohibited_card_leaves_the_mask_in_numbers(void)
{
	enter_with_three("gpu mode=2; gpu; gpu");
	assert_runs(&command, GPULOCK("run", "-gall", SHOW_MASK), 0);
	assert_string_equal(command.out.text, "1,2\n");
}

static void a_mig_card_with_no_instance_is_passed_over(void)
{
	enter_with_three("gpu mig=0; gpu; gpu");
	assert_runs(&command, GPULOCK("run", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
	assert_runs(&command, GPULOCK("run", "--mem=1G", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
	assert_runs(&command, GPULOCK("run", "-gall", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "," GPU_ID(2) "\n");
	assert_runs(&command, GPULOCK("run", "-d1", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
	assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "-d0", "true"), 125);
	assert_contains(command.err.text, GPU_ID(0) " is in MIG mode with no instance");
	assert_runs(&command, GPULOCK("status", "--json"), 0);
	assert_contains(command.out.text, "empty_mig");
	assert_string_equal(granted("gpus=1"), GPU_ID(1));
	assert_refused(try_words("device=" GPU_ID(0) " shared"), EIO, "MIG mode");
}

static void a_program_that_locks_for_itself_gets_cudas_numbers(void)
{
	struct gpulock_lock *lock;

	enter_with_three("");
	lose_the_first();
	assert_string_equal(granted("device=0"), GPU_ID(1));
	assert_refused(try_words("device=2"), EIO, "fallen off the bus");
	assert_refused(try_words("device=" GPU_ID(0)), EIO, "fallen off the bus");
	gpulock_inventory_forget();
	require(!acquire_words("device=" GPU_ID(2), &lock));
	assert_int_equal(gpulock_lock_ordinal(lock, 0), 1);
	gpulock_release(lock);
}

static void a_card_that_nothing_can_name_keeps_its_place(void)
{
	machine_with_drivers("gpu error=15; gpu");
	machine_enter();
	assert_runs(&command, GPULOCK("run", "-d0", "true"), 125);
	assert_contains(command.err.text, "unknown-0 has fallen off the bus");
	assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "-d", "GPU-aaaa0000", "true"), 125);
	assert_contains(command.err.text, "has fallen off the bus");
	assert_runs(&command, GPULOCK("run", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
	assert_runs(&command, GPULOCK("run", "-d1", SHOW_MASK), 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
}

static void a_card_lost_during_the_wait_is_not_handed_out(void)
{
	struct actor *first, *second, *named, *any;

	enter_with_three("gpu; gpu; gpu");
	first = start_holder(NULL, "device=0");
	second = start_holder(NULL, "device=1,2");
	named = start_waiter(NULL, "device=" GPU_ID(0));
	any = start_waiter(NULL, "gpus=1");
	lose_the_first();
	actor_kill(first);
	assert_int_equal(actor_result(named), -EIO);
	assert_contains(named->last.text, "has fallen off the bus");
	actor_release(second);
	assert_int_equal(actor_result(any), 0);
	assert_null(strstr(any->last.text, GPU_ID(0)));
}

static void a_loss_during_the_wait_changes_what_a_number_means(void)
{
	struct actor *holder, *waiter;

	enter_with_three("gpu; gpu; gpu");
	holder = start_holder(NULL, "device=1");
	waiter = start_waiter(NULL, "device=1");
	command_start(&command, GPULOCK("run", "-d1", SHOW_MASK), NULL);
	command_expect_error(&command, "is held");
	lose_the_first();
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
	assert_contains(waiter->last.text, GPU_ID(2));
	assert_finishes(&command, 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
}

static void a_stuck_question_costs_only_its_answer(void)
{
	struct search search = { machine_root(), NEED_HEALTH, NEVER, -1 };

	machine_with_drivers("gpu mode=2; gpu; hang nvmlDeviceGetFieldValues");
	assert_int_equal(find(0), 0);
	assert_int_equal(inventory.count, 2);
	assert_int_equal(inventory.devices[0].health, HEALTH_PROHIBITED);
	machine_add_nvidia(0, NULL);
	machine_describe("gpu; hang nvmlInit");
	search.deadline = gpulock_clock_deadline(50);
	assert_int_equal(gpulock_inventory_find(&search, &inventory), -ETIMEDOUT);
	assert_contains(gpulock_message(), "persistence mode");
	search.deadline = NEVER;
	search.cancel_fd = eventfd(1, EFD_CLOEXEC);
	assert_int_equal(gpulock_inventory_find(&search, &inventory), -ECANCELED);
}

static void a_card_for_one_process_is_exclusive_without_mps(void)
{
	add_three("gpu mode=3; gpu; gpu mode=1");
	assert_int_equal(find(NEED_HEALTH), 0);
	assert_true(inventory.devices[0].exclusive);
	assert_false(inventory.devices[1].exclusive);
	assert_true(inventory.devices[2].exclusive);
	machine_write("/tmp/nvidia-mps/control", "");
	assert_int_equal(find(NEED_HEALTH), 0);
	assert_false(inventory.devices[0].exclusive);
	assert_int_equal(find(NEED_MEMORY), 0);
	assert_false(inventory.devices[0].exclusive);
	/* Clients look only where the variable says, and there is no daemon there. */
	machine_write("/empty/log", "");
	setenv("CUDA_MPS_PIPE_DIRECTORY", "/empty", 1);
	assert_int_equal(find(NEED_HEALTH), 0);
	assert_true(inventory.devices[0].exclusive);
}

static void unified_memory_is_the_systems(void)
{
	enter_with_three("gpu memory=?; gpu; gpu");
	assert_int_equal(find(NEED_MEMORY), 0);
	assert_int_equal(inventory.devices[0].memory,
			 (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
	assert_string_equal(granted("device=0 mem=64M"), GPU_ID(0));
	machine_describe("gpu; gpu; gpu; fail nvmlDeviceGetMemoryInfo 4");
	assert_int_equal(find(NEED_MEMORY), 0);
	assert_int_equal(inventory.devices[0].memory, 0);
}

static void an_amd_card_can_be_lost_too(void)
{
	machine_with_drivers("stub");
	for (int i = 0; i < 2; i++) {
		machine_add_amd(i, 0xa0 + i);
		machine_plug(i, i, -1);
	}
	machine_unplug(0);
	machine_enter();
	assert_runs(&command, GPULOCK("run", "printenv", "ROCR_VISIBLE_DEVICES"), 0);
	assert_string_equal(command.out.text, "GPU-00000000000000a1\n");
	assert_runs(&command, GPULOCK("run", "-d0", "true"), 125);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(each_fault_is_read_from_the_driver),
		machine_test(the_bus_shows_a_lost_card_without_the_driver),
		machine_test(only_healthy_cards_are_chosen),
		machine_test(the_command_keeps_the_numbers_and_exports_uuids),
		machine_test(a_prohibited_card_leaves_the_mask_in_numbers),
		machine_test(a_mig_card_with_no_instance_is_passed_over),
		machine_test(a_program_that_locks_for_itself_gets_cudas_numbers),
		machine_test(a_card_that_nothing_can_name_keeps_its_place),
		machine_test(a_card_lost_during_the_wait_is_not_handed_out),
		machine_test(a_loss_during_the_wait_changes_what_a_number_means),
		machine_test(a_stuck_question_costs_only_its_answer),
		machine_test(a_card_for_one_process_is_exclusive_without_mps),
		machine_test(unified_memory_is_the_systems),
		machine_test(an_amd_card_can_be_lost_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
