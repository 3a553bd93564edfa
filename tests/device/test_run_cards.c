// SPDX-License-Identifier: MIT
/* Which cards `gpulock run` takes once it has heard from the driver, and what it says of them. */
#include <errno.h>
#include <signal.h>

#include "support/actor.h"
#include "support/command.h"
#include "support/machine.h"

#define SHOW_IDS "printenv", "GPULOCK_IDS"

static struct command command, other;

static void enter_with(int count, const char *description)
{
	machine_with_drivers(description);
	for (int i = 0; i < count; i++)
		machine_add_nvidia(i, NULL);
	machine_enter();
}

static const char *output_of(const char *const argv[], int status)
{
	assert_runs(&command, argv, status);
	return status ? command.err.text : command.out.text;
}

static void an_unhealthy_card_is_passed_over_at_one_start_of_the_driver(void)
{
	enter_with(3, "gpu recovery=1; gpu mode=2; gpu");
	assert_string_equal(output_of(GPULOCK("run", "-g1", SHOW_IDS), 0), GPU_ID(2) "\n");
	assert_int_equal(machine_calls("nvmlInit"), 1);
	assert_contains(output_of(GPULOCK("run", "-g2", "true"), 125), "needs a reset");
	assert_contains(output_of(GPULOCK("run", "-d0", "true"), 125), "needs a reset");
}

static void nobody_waits_for_a_listed_card_that_is_unhealthy(void)
{
	enter_with(2, "gpu; gpu");
	start_holder(NULL, "device=0");
	machine_describe("gpu; gpu recovery=1");
	assert_contains(output_of(GPULOCK("run", "-d0,1", "true"), 125), "needs a reset");
}

static void a_waiter_keeps_its_place_when_the_card_that_comes_free_is_ill(void)
{
	struct actor *first, *second, *later;

	enter_with(2, "gpu; gpu");
	first = start_holder(NULL, "device=0");
	second = start_holder(NULL, "device=1");
	command_start(&command, GPULOCK("run", "sh", "-c", "echo $GPULOCK_IDS; cat"), NULL);
	command_expect_error(&command, "waiting");
	later = start_waiter(NULL, "device=1");
	machine_describe("gpu recovery=1; gpu");
	actor_release(first);
	/* A plain lock asks no driver, so it gets the card once the waiter has given it up. */
	assert_int_equal(actor_result(actor_start(NULL, "device=0")), 0);
	actor_release(second);
	command_expect(&command, GPU_ID(1));
	actor_still_waits(later);
	actor_kill(later);
	kill(command.pid, SIGTERM);
	assert_int_equal(command_wait(&command), KILLED_BY(SIGTERM));
}

static void all_means_those_that_still_work(void)
{
	struct actor *holder;

	enter_with(2, "gpu; gpu");
	holder = start_holder(NULL, "device=0");
	command_start(&command, GPULOCK("run", "-gall", SHOW_IDS), NULL);
	command_expect_error(&command, "waiting");
	machine_describe("gpu recovery=1; gpu");
	actor_release(holder);
	assert_finishes(&command, 0);
	assert_string_equal(command.out.text, GPU_ID(1) "\n");
}

static void a_share_of_a_card_that_admits_one_process_takes_all_of_it(void)
{
	enter_with(1, "gpu mode=3");
	command_start(&other, GPULOCK("run", "--fraction=1/2", "sh", "-c", "echo in; cat"), NULL);
	command_expect(&other, "in");
	output_of(GPULOCK("run", "-n", "--fraction=1/2", "true"), 75);
	assert_int_equal(try_words("gpus=1 shared wait=0"), -EBUSY);
	assert_finishes(&other, 0);
}

static void the_best_connected_cards_are_taken(void)
{
	enter_with(3, "gpu nvlink=1; gpu; gpu nvlink=1");
	assert_string_equal(output_of(GPULOCK("run", "-g2", SHOW_IDS), 0),
			    GPU_ID(0) "," GPU_ID(2) "\n");
	assert_string_equal(output_of(GPULOCK("run", SHOW_IDS), 0), GPU_ID(1) "\n");
	assert_int_equal(machine_calls("nvmlInit"), 2);
	start_holder(NULL, "device=2");
	assert_string_equal(output_of(GPULOCK("run", "-n", "-g2", SHOW_IDS), 0),
			    GPU_ID(0) "," GPU_ID(1) "\n");
}

static void declared_groups_stay_whole(void)
{
	setenv("GPULOCK_DEVICES", "a,b/c,d", 1);
	start_holder(NULL, "device=c");
	assert_string_equal(output_of(GPULOCK("run", SHOW_IDS), 0), "d\n");
	assert_string_equal(start_holder(NULL, "gpus=1")->last.text, "d");
	assert_contains(output_of(GPULOCK("status", "--json"), 0),
			"\"links\": {\"direct\": [\"b\"], \"switch\": [], \"numa\": []}");
}

static void status_shows_the_fault_and_the_card_can_be_disabled(void)
{
	enter_with(2, "gpu error=15; gpu");
	machine_plug(0, 0, -1);
	machine_unplug(0);
	assert_contains(output_of(GPULOCK("status", "--json"), 0),
			"\"state\": \"unhealthy\", \"fault\": \"lost\"");
	assert_contains(output_of(GPULOCK("status"), 0), "has fallen off the bus");
	output_of(GPULOCK("disable", "0"), 0);
	assert_contains(output_of(GPULOCK("status"), 0), "off the bus, and is disabled");
	output_of(GPULOCK("status", "--prometheus"), 0);
	assert_contains(command.out.text, "unhealthy{device=\"" GPU_ID(0) "\",index=\"0\"} 1\n");
	assert_contains(command.out.text, "disabled{device=\"" GPU_ID(0) "\",index=\"0\"} 1\n");
	assert_contains(command.out.text, "disabled{device=\"" GPU_ID(1) "\",index=\"1\"} 0\n");
}

static void no_outsiders_are_claimed_without_the_driver(void)
{
	enter_with(2, "gpu; gpu");
	assert_contains(output_of(GPULOCK("status", "--prometheus"), 0),
			"outsiders{device=\"" GPU_ID(0) "\",index=\"0\"} 0\n");
	machine_describe("gpu; gpu; fail nvmlInit 9");
	assert_null(strstr(output_of(GPULOCK("status", "--prometheus"), 0), "outsiders"));
	assert_contains(command.out.text, "gpulock_device_holders{");
}

static void traffic_is_shown_only_where_there_are_links(void)
{
	enter_with(2, "gpu; gpu");
	assert_null(strstr(output_of(GPULOCK("status", "--all"), 0), "LINK"));
	assert_null(strstr(output_of(GPULOCK("status", "--prometheus"), 0), "sent_bytes"));
	assert_contains(output_of(GPULOCK("status", "--json"), 0), "\"sent\": null");

	machine_describe("gpu nvlink=1 sent=1M received=2M; gpu nvlink=1");
	machine_write("/sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data", "10\n");
	assert_contains(output_of(GPULOCK("status", "--all"), 0), "\nGPU 0  ");
	assert_contains(command.out.text, "\nmlx5_0/1 ");
	assert_contains(output_of(GPULOCK("status", "--json"), 0),
			"\"sent\": {\"total\": 1048576, \"rate\": 0}");
	assert_contains(command.out.text, "\"port\": 1, \"sent\": {\"total\": 40, \"rate\": 0}");
	assert_contains(output_of(GPULOCK("status", "--prometheus"), 0),
			"received_bytes_total{device=\"" GPU_ID(0) "\",index=\"0\"} 2097152\n");
	assert_contains(command.out.text,
			"gpulock_rdma_sent_bytes_total{adapter=\"mlx5_0\",port=\"1\"} 40\n");
}

static void the_command_is_told_of_its_share(void)
{
	const char *show = "echo $XLA_PYTHON_CLIENT_PREALLOCATE/$CUPY_GPU_MEMORY_LIMIT";

	setenv("GPULOCK_DEVICES", "a:16G", 1);
	assert_string_equal(output_of(GPULOCK("run", "--cap", "sh", "-c", show), 0), "/\n");
	assert_string_equal(output_of(GPULOCK("run", "--mem=4G", "sh", "-c", show), 0), "false/\n");
	assert_string_equal(output_of(GPULOCK("run", "--mem=4G", "--cap", "sh", "-c", show), 0),
			    "false/25.0000%\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(an_unhealthy_card_is_passed_over_at_one_start_of_the_driver),
		machine_test(nobody_waits_for_a_listed_card_that_is_unhealthy),
		machine_test(a_waiter_keeps_its_place_when_the_card_that_comes_free_is_ill),
		machine_test(all_means_those_that_still_work),
		machine_test(a_share_of_a_card_that_admits_one_process_takes_all_of_it),
		machine_test(the_best_connected_cards_are_taken),
		machine_test(declared_groups_stay_whole),
		machine_test(status_shows_the_fault_and_the_card_can_be_disabled),
		machine_test(no_outsiders_are_claimed_without_the_driver),
		machine_test(traffic_is_shown_only_where_there_are_links),
		machine_test(the_command_is_told_of_its_share),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
