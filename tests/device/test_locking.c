// SPDX-License-Identifier: MIT
/* Locks and wrapped commands on whole fake machines. */
#include <pthread.h>
#include <unistd.h>

#include "device/expect.h"
#include "support/command.h"

static struct command command;

static void enter_with_cards(const char *description, const char *first, const char *second)
{
	machine_with_drivers(description);
	machine_add_nvidia(0, first);
	machine_add_nvidia(1, second);
	machine_enter();
}

static void enter_with_mixed_cards(void)
{
	enter_with_cards("gpu name=Slow; gpu name=Fast speed=9", "Slow", "Fast");
}

static void assert_locks(int ordinal, const char *id)
{
	struct gpulock_lock *lock;

	assert_int_equal(device_trylock(ordinal, &lock), 0);
	assert_string_equal(gpulock_lock_id(lock, 0), id);
	device_unlock(lock);
}

static void test_lock_is_on_the_card(void)
{
	struct gpulock_lock *lock;

	enter_with_cards("gpu; gpu", NULL, NULL);
	set_mask("1");
	assert_int_equal(device_lock(0, &lock), 0);
	unsetenv("CUDA_VISIBLE_DEVICES");
	assert_runs(&command, GPULOCK("run", "-n", "-d", "1", "true"), 75);
	assert_runs(&command, GPULOCK("run", "-n", "-d", "gpu-AAAA0001", "true"), 75);
	assert_runs(&command, GPULOCK("run", "-n", "-d", "0", "true"), 0);
	set_mask("");
	assert_refused(device_lock(0, &lock), ENODEV, "CUDA_VISIBLE_DEVICES");
}

static void test_repeated_lock_asks_nobody(void)
{
	int calls;

	enter_with_mixed_cards();
	assert_locks(0, GPU_ID(1));
	assert_int_equal(machine_calls("cuInit"), 1);
	calls = machine_calls("");
	machine_remove("/dev/nvidia1");
	assert_locks(0, GPU_ID(1));
	assert_locks(1, GPU_ID(0));
	assert_int_equal(machine_calls(""), calls);
}

static void test_changed_variables_are_noticed(void)
{
	enter_with_mixed_cards();
	assert_locks(0, GPU_ID(1));
	setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
	assert_locks(0, GPU_ID(0));
	set_mask("1");
	assert_locks(0, GPU_ID(1));
	setenv("GPULOCK_DEVICES", "a,b", 1);
	assert_locks(0, "b");
}

static void test_each_need_is_met_once(void)
{
	enter_with_mixed_cards();
	for (int i = 0; i < 3; i++) {
		require(!gpulock_inventory_read(&inventory, NEED_MEMORY, NEVER));
		require(inventory.devices[0].memory);
		assert_ids(select_here("0"), GPU_ID(1));
	}
	assert_int_equal(machine_calls("cuInit"), 1);
	assert_in_range(machine_calls("nvmlInit"), 1, 2);
}

static void *select_often(void *unused)
{
	struct inventory *own = malloc(sizeof(*own));
	struct selection chosen;

	for (int i = 0; i < 200; i++) {
		require(own && !gpulock_inventory_select(own, "0", 0, NEVER, &chosen));
		assert_string_equal(own->devices[chosen.indices[0]].id, GPU_ID(1));
	}
	free(own);
	return unused;
}

static void test_threads_share_the_answer(void)
{
	pthread_t threads[4];

	enter_with_cards("gpu; gpu", NULL, NULL);
	set_mask("1");
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		require(!pthread_create(&threads[i], NULL, select_often, NULL));
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		pthread_join(threads[i], NULL);
}

static void test_run_by_id_does_not_start_cuda(void)
{
	enter_with_mixed_cards();
	assert_runs(&command,
		    GPULOCK("run", "-d", "GPU-aaaa0001", "printenv", "CUDA_VISIBLE_DEVICES"), 0);
	assert_string_equal(command.out.text, "1\n");
	assert_int_equal(machine_calls("cu"), 0);
	assert_int_equal(machine_calls("nvmlInit"), 1);
}

static void test_hung_driver_keeps_the_time_limit(void)
{
	struct gpulock_lock *lock;

	enter_with_mixed_cards();
	machine_describe("hang cuInit");
	assert_refused(device_timedlock(0, 50, &lock), ETIMEDOUT, "did not answer");
	machine_describe("gpu; gpu speed=9");
	assert_locks(0, GPU_ID(1));
}

static void test_placeholder_nests(void)
{
	machine_with_drivers("stub");
	machine_enter();
	set_mask("none");
	assert_runs(&command,
		    SHELL("gpulock run -d 3 gpulock run -n --name x gpulock run -n -d 0 "
			  "printenv GPULOCK_IDS CUDA_VISIBLE_DEVICES"),
		    0);
	assert_string_equal(command.out.text, "index-3\nnone\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_lock_is_on_the_card),
		machine_test(test_repeated_lock_asks_nobody),
		machine_test(test_changed_variables_are_noticed),
		machine_test(test_each_need_is_met_once),
		machine_test(test_threads_share_the_answer),
		machine_test(test_run_by_id_does_not_start_cuda),
		machine_test(test_hung_driver_keeps_the_time_limit),
		machine_test(test_placeholder_nests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
