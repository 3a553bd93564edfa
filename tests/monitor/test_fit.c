// SPDX-License-Identifier: MIT
/* Display cards, models and --min-mem, end to end. */
#include "monitor/scene.h"

#include <errno.h>

#include "support/actor.h"

static struct command command;

#define SHOW_MASK "printenv", "CUDA_VISIBLE_DEVICES"
#define assert_gets(mask, ...)                                                    \
	do {                                                                      \
		assert_runs(&command, GPULOCK("run", __VA_ARGS__, SHOW_MASK), 0); \
		assert_string_equal(command.out.text, mask "\n");                 \
	} while (0)

static void enter(const char *description, const char *const models[])
{
	machine_with_drivers(description);
	for (int i = 0; models[i]; i++)
		machine_add_nvidia(i, models[i]);
	machine_enter();
	setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
}

static void a_display_card_is_given_only_if_nothing_else_could_serve(void)
{
	enter("gpu name=P400 memory=2G; gpu name=V100 memory=32G; gpu name=V100 memory=32G",
	      ARGV("P400", "V100", "V100"));
	assert_gets("1", "-n");
	assert_gets("1", "--mem=1G");
	assert_gets("1", "--shared");
	assert_gets("1,2", "-g2");
	assert_gets("1,2", "-gall");
	assert_gets("1,2", "-gall", "--mem=8G");
	assert_int_equal(machine_calls("nvmlInit"), 6);
	assert_gets("0,1,2", "-g3");
	assert_gets("0", "-d0");
	assert_string_equal(start_holder(NULL, "gpus=1")->last.text, GPU_ID(1));
	start_holder(NULL, "device=2");
	assert_runs(&command, GPULOCK("run", "-n", "true"), 75);
	assert_int_equal(try_words("wait=0"), -EBUSY);
	setenv("CUDA_VISIBLE_DEVICES", "0", 1);
	assert_gets("0", "-n");
}

static void a_waiter_keeps_nobody_from_the_display_card(void)
{
	struct command waiter;
	struct actor *holder;

	enter("gpu memory=2G; gpu memory=32G", ARGV("A", "A"));
	holder = start_holder(NULL, "device=1");
	command_start(&waiter, GPULOCK("run", SHOW_MASK), NULL);
	command_expect_error(&waiter, "GPU 1");
	assert_gets("0", "-n", "-d0");
	actor_release(holder);
	assert_finishes(&waiter, 0);
	assert_string_equal(waiter.out.text, "1\n");
}

static void several_cards_are_of_one_model_where_such_a_set_is_free(void)
{
	enter("gpu name=A; gpu name=B; gpu name=A; gpu name=B", ARGV("A", "B", "A", "B"));
	assert_gets("0,2", "-g2");
	machine_describe("gpu name=A; gpu name=B; gpu name=A used=9G; gpu name=B");
	assert_gets("1,3", "-g2");
	start_holder(NULL, "device=3");
	assert_gets("0,1", "-n", "-g2");
}

static void a_least_size_is_the_size_that_a_card_is_sold_as(void)
{
	enter("gpu; gpu; gpu memory=81559M", ARGV("A", "A", "A"));
	assert_gets("2", "--min-mem=80G");
	assert_gets("2", "--min-mem", "25 gb", "-gall");
	assert_gets("0", "--min-mem=24G");
	assert_int_equal(machine_calls("nvmlInit"), 3);
	assert_string_equal(start_holder(NULL, "min-mem=80G")->last.text, GPU_ID(2));
	assert_runs(&command, GPULOCK("run", "-n", "--min-mem=80G", "true"), 75);
	assert_runs(&command, GPULOCK("run", "--min-mem=81G", "true"), 125);
	assert_contains(
		command.err.text,
		"81G is more memory than any of the GPUs has; the sizes are 2 x 24G, 79.6G");
	assert_runs(&command, GPULOCK("run", "--min-mem=80G", "-g2", "true"), 125);
	assert_contains(command.err.text, "fewer than 2 GPUs have 80G");
	assert_int_equal(try_words("device=0 min-mem=40G"), -ERANGE);
	assert_runs(&command, GPULOCK("run", "--mem=80G", "true"), 125);
	assert_contains(command.err.text, "the sizes are 2 x 24G, 79.6G");
}

static void a_least_size_needs_a_unit_and_known_sizes(void)
{
	setenv("GPULOCK_DEVICES", "a,b", 1);
	assert_runs(&command, GPULOCK("run", "--min-mem=80", "true"), 125);
	assert_contains(command.err.text, "needs a unit");
	assert_runs(&command, GPULOCK("run", "--min-mem=80G", "true"), 125);
	assert_contains(command.err.text, "ID:24G");
	assert_int_equal(try_words("name=x min-mem=1G"), -EINVAL);
}

static void without_nvml_cuda_tells_the_sizes(void)
{
	machine_without("libnvidia-ml.so.1");
	machine_describe("gpu");
	machine_install("libcuda.so.1");
	machine_add_nvidia(0, NULL);
	machine_enter();
	assert_runs(&command, GPULOCK("run", "--mem=8G", "true"), 0);
	assert_int_equal(try_words("mem=25G"), -ERANGE);
}

static void a_budget_passes_over_a_card_that_turns_out_to_be_broken(void)
{
	struct gpulock_lock *lock;

	scene_enter();
	scene_describe("gpu recovery=1; gpu");
	require(!acquire_words("mem=1G", &lock));
	assert_string_equal(gpulock_lock_id(lock, 0), GPU_ID(1));
	require(!gpulock_release(lock));
}

static void a_budget_takes_all_of_the_placeholder(void)
{
	machine_without("libnvidia-ml.so.1");
	machine_without("libcuda.so.1");
	machine_enter();
	start_holder(NULL, "mem=1G");
	assert_int_equal(try_words("mem=1G wait=0"), -EBUSY);
}

static void a_refusal_lists_a_size_that_is_unknown(void)
{
	setenv("GPULOCK_DEVICES", "a:8G,b", 1);
	assert_int_equal(try_words("gpus=2 min-mem=16G"), -ERANGE);
	assert_contains(gpulock_message(), "8G, unknown");
}

static void a_card_that_is_too_small_is_no_way_out_of_a_deadlock(void)
{
	struct gpulock_lock *lock;

	setenv("GPULOCK_DEVICES", "a:8G,b:24G", 1);
	require(!acquire_words("device=b", &lock));
	assert_int_equal(try_words("min-mem=16G"), -EDEADLK);
	assert_int_equal(try_words("mem=16G wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "(b) is held by");
	require(!gpulock_release(lock));
}

static void all_of_a_list_includes_its_display_card(void)
{
	enter("gpu name=P400 memory=2G; gpu name=V100 memory=32G", ARGV("P400", "V100"));
	assert_gets("0,1", "-gall", "-d0,1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_display_card_is_given_only_if_nothing_else_could_serve),
		machine_test(a_waiter_keeps_nobody_from_the_display_card),
		machine_test(several_cards_are_of_one_model_where_such_a_set_is_free),
		machine_test(a_least_size_is_the_size_that_a_card_is_sold_as),
		machine_test(a_least_size_needs_a_unit_and_known_sizes),
		machine_test(without_nvml_cuda_tells_the_sizes),
		machine_test(a_budget_passes_over_a_card_that_turns_out_to_be_broken),
		machine_test(a_budget_takes_all_of_the_placeholder),
		machine_test(a_refusal_lists_a_size_that_is_unknown),
		machine_test(a_card_that_is_too_small_is_no_way_out_of_a_deadlock),
		machine_test(all_of_a_list_includes_its_display_card),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
