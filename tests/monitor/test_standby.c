// SPDX-License-Identifier: MIT
/* A slow driver is waited for, in turn, and whoever is next has it ready. */
#include "monitor/scene.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/locks.h"
#include "top/sampler.h"

#define SHOW_MASK "printenv", "CUDA_VISIBLE_DEVICES"
#define HOLD "sh", "-c", "echo in; cat"

static struct command command, second, third;

static void start_waiting(struct command *waiter, const char *const argv[])
{
	command_start(waiter, argv, NULL);
	command_expect_error(waiter, "waiting");
}

static void waits_for_a_cold_driver(void)
{
	scene_describe("gpu; gpu; hang nvmlInit");
	command_start(&command, GPULOCK("run", SHOW_MASK), NULL);
	command_expect_error(&command, "persistence mode");
	/* For longer than any cold card takes. */
	assert_runs(&second, GPULOCK("run", "-d1", "-w3", "true"), 75);
	scene_describe("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_finishes(&command, 0);
	assert_string_equal(command.out.text, "1\n");
	/* One for each run. */
	assert_int_equal(machine_calls("nvmlInit"), 2);
}

static void silence_is_not_free(void)
{
	scene_enter();
	waits_for_a_cold_driver();
}

static void nor_where_only_the_driver_can_list_the_cards(void)
{
	machine_with_drivers("gpu");
	machine_enter();
	waits_for_a_cold_driver();
	assert_contains(second.err.text, "not answering; persistence mode");
}

static void silence_is_not_health(void)
{
	scene_enter();
	scene_describe("gpu; gpu; hang nvmlDeviceGetFieldValues");
	assert_runs(&command, GPULOCK("run", "--shared", "-w1.5", "true"), 75);
	assert_contains(command.err.text, "not answering; persistence mode");
	assert_int_equal(try_words("wait=1.5"), -ETIMEDOUT);
	assert_contains(gpulock_message(), "persistence mode");
}

static void status_and_doctor_wait_for_a_cold_driver(void)
{
	scene_enter();
	scene_describe("gpu used=20G; gpu; slow nvmlInit 3500");
	command_start(&command, GPULOCK("doctor"), NULL);
	assert_contains(scene_json(), "\"state\": \"occupied\"");
	assert_finishes(&command, 0);
	assert_in_order(command.out.text, "the driver took", "persistence mode");
}

static void a_request_has_its_place_before_it_asks(void)
{
	static const char *const options[] = { "-d0", "--mem=8G", "-gall", "-n" };

	scene_enter();
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		scene_describe("gpu; gpu; hang nvmlInit");
		command_start(&command, GPULOCK("run", options[i], "true"), NULL);
		scene_await_call("nvmlInit", (int)i);
		assert_int_equal(try_words("device=0 wait=0"), -EBUSY);
		scene_describe("gpu; gpu");
		assert_finishes(&command, 0);
	}
	assert_int_equal(machine_calls("nvmlInit"), COUNT_OF(options));
}

static void those_who_will_all_be_served_start_the_driver_side_by_side(void)
{
	scene_enter();
	scene_describe("gpu; gpu; hang nvmlInit");
	command_start(&command, GPULOCK("run", HOLD), NULL);
	scene_await_call("nvmlInit", 0);
	command_start(&second, GPULOCK("run", "-n", HOLD), NULL);
	scene_await_call("nvmlInit", 1);
	assert_runs(&third, GPULOCK("run", "-n", "true"), 75);
	scene_describe("gpu; gpu");
	command_expect(&command, "in");
	command_expect(&second, "in");
	assert_int_equal(machine_calls("nvmlInit"), 2);
	assert_finishes(&command, 0);
	assert_finishes(&second, 0);
}

static void but_one_that_does_not_wait_never_waits_for_another_directory(void)
{
	struct actor *waiter;

	scene_enter();
	start_holder(NULL, "device=1");
	waiter = start_waiter(&(struct role){ .prepare = use_other_directory }, "gpus=2");
	actor_next_report(waiter);
	command_start(&command, GPULOCK("run", "-n", "-d0", "true"), NULL);
	actor_next_report(waiter);
	actor_next_report(waiter);
	actor_kill(waiter);
	assert_finishes(&command, 75);
}

static void polling_for_another_directory_does_not_poll_the_driver(void)
{
	struct actor *holder, *waiter;
	int64_t since;
	int calls;

	scene_enter();
	scene_describe("gpu; gpu used=20G; process pid=1 gpu=1 memory=20G");
	holder = start_holder(&(struct role){ .prepare = use_other_directory }, "device=0");
	waiter = start_waiter(NULL, "mem=20G");
	for (int tick = 0; tick < 3; tick++)
		actor_next_report(waiter);
	since = gpulock_clock_now();
	calls = machine_calls("nvmlDeviceGetUtilizationRates");
	actor_next_report(waiter);
	actor_next_report(waiter);
	/* A look makes that call for each card. Polls are at most 100 ms apart. */
	calls = machine_calls("nvmlDeviceGetUtilizationRates") - calls;
	assert_in_range(calls / 2, 0, 2 + (gpulock_clock_now() - since) / (150 * MILLISECOND));
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void a_signal_handler_can_end_the_wait_for_it(void)
{
	struct actor *waiter;

	scene_enter();
	scene_describe("gpu; gpu; hang nvmlInit");
	waiter = start_waiter(NULL, "mem=1G flags=1");
	require(!kill(waiter->pid, SIGURG));
	assert_int_equal(actor_result(waiter), -EINTR);
}

/* It must draw a new number, and so its first attempt ends before anything was decided. */
static void it_can_fail_after_the_table_was_deleted_during_its_first_look(void)
{
	struct actor *first, *earlier, *newcomer;
	int result;

	scene_enter();
	scene_describe("gpu; gpu; hang nvmlInit");
	start_holder(NULL, "device=0");
	first = start_waiter(NULL, "device=0");
	earlier = start_waiter(NULL, "device=0");
	actor_stop(first);
	actor_stop(earlier);
	require(!unlink(lock_path("queue")));
	/* Rows tell arrivals apart to 4 ms. */
	usleep(4000);
	newcomer = actor_start(NULL, "device=0 mem=1G wait=0 flags=1");
	scene_await_call("nvmlInit", 0);
	actor_continue(earlier);
	actor_next_report(earlier);
	require(!kill(newcomer->pid, SIGURG));
	scene_describe("gpu; gpu");
	result = actor_result(newcomer);
	assert_true(result == -EINTR || result == -EBUSY);
}

static void forbid_processes(void)
{
	require(!setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }));
}

static void a_process_limit_is_named_and_not_waited_out(void)
{
	struct role role = { .uid = USER_A, .prepare = forbid_processes };
	struct actor *actor;

	need_root();
	scene_enter();
	require(!chmod("/dev/nvidia0", 0666) && !chmod("/dev/nvidia1", 0666));
	actor = actor_start(&role, "device=0 wait=1 flags=8");
	assert_int_equal(actor_result(actor), -EIO);
	assert_contains(actor->last.text, "cannot start a process");
}

static void only_the_next_has_it_ready_under(const char *policy)
{
	struct actor *holder;

	scene_enter();
	assert_runs(&command, GPULOCK("policy", policy), 0);
	holder = start_holder(NULL, "device=0");
	start_waiting(&command, GPULOCK("run", "-d0", HOLD));
	start_waiting(&second, GPULOCK("run", "-d0", HOLD));
	start_waiting(&third, GPULOCK("run", "-d0", "true"));
	assert_int_equal(machine_calls("nvmlInit"), 1);
	/* A start-up would now never end. */
	scene_describe("gpu; gpu; hang nvmlInit");
	actor_release(holder);
	command_expect(&command, "in");
	scene_await_call("nvmlInit", 1);
	scene_describe("gpu; gpu");
	assert_finishes(&command, 0);
	assert_finishes(&second, 0);
	assert_finishes(&third, 0);
	assert_int_equal(machine_calls("nvmlInit"), 3);
	assert_int_equal(scene_count_drivers(), 0);
}

static void only_the_next_has_it_ready(void)
{
	only_the_next_has_it_ready_under("arrival");
}

static void also_under_the_fair_policy(void)
{
	only_the_next_has_it_ready_under("fair");
}

static void what_it_heard_while_waiting_is_not_acted_on(void)
{
	struct actor *holder;

	scene_enter();
	holder = start_holder(NULL, "device=0");
	start_waiting(&command, GPULOCK("run", "-d0", "true"));
	scene_describe("gpu mode=2; gpu");
	actor_release(holder);
	assert_finishes(&command, 125);
}

static void nothing_stays_open_while_a_card_is_disabled(void)
{
	struct actor *holder;

	scene_enter();
	holder = start_holder(NULL, "device=0");
	start_waiting(&command, GPULOCK("run", "-d0", "true"));
	assert_int_equal(scene_count_drivers(), 1);
	assert_runs(&second, GPULOCK("disable", "1"), 0);
	await(!scene_count_drivers());
	scene_describe("gpu used=20G; gpu");
	actor_release(holder);
	scene_await_call("nvmlInit", 1);
	await(!scene_count_drivers());
	scene_describe("gpu; gpu");
	assert_finishes(&command, 0);
}

static void nor_does_top_keep_it_open(void)
{
	scene_enter();
	require(sampler_start(10 * MILLISECOND) >= 0);
	await(scene_count_drivers() == 1);
	assert_runs(&second, GPULOCK("disable", "1"), 0);
	await(!scene_count_drivers());
}

static void nor_a_waiter_that_is_stopped(void)
{
	struct actor *holder;

	scene_enter();
	holder = start_holder(NULL, "device=0");
	start_waiting(&command, GPULOCK("run", "-d0", "true"));
	require(!kill(command.pid, SIGSTOP));
	await(!scene_count_drivers());
	scene_describe("gpu mode=2; gpu");
	actor_release(holder);
	require(!kill(command.pid, SIGCONT));
	assert_finishes(&command, 125);
	assert_contains(command.err.text, "prohibited");
}

static int give_up_at_once(void *data, int64_t waited_ms, int ahead, const char *text)
{
	(void)waited_ms, (void)ahead;
	*(bool *)data = strstr(text, "the driver is slow");
	return 1;
}

static void a_progress_function_can_end_the_wait_for_it(void)
{
	struct gpulock_request *request = request_from("mem=1G");
	struct gpulock_lock *lock;
	bool was_told = false;

	scene_enter();
	scene_describe("gpu; gpu; hang nvmlInit");
	require(!gpulock_request_set_progress(request, give_up_at_once, &was_told));
	assert_int_equal(gpulock_acquire(request, &lock), -ECANCELED);
	assert_true(was_told);
	assert_int_equal(try_words("mem=1G wait=1.5"), -ETIMEDOUT);
	assert_int_equal(count_lock_files("+"), 0);
	gpulock_request_free(request);
}

static void without_a_usable_table_it_is_not_asked(void)
{
	scene_enter();
	require(!mkdir(lock_path("queue"), 0755));
	assert_int_equal(try_words("mem=1G"), -EEXIST);
	assert_runs(&command, GPULOCK("run", "true"), 125);
	assert_contains(command.err.text, "queue is not a regular file");
	assert_int_equal(machine_calls("nvmlInit"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(silence_is_not_free),
		machine_test(nor_where_only_the_driver_can_list_the_cards),
		machine_test(silence_is_not_health),
		machine_test(status_and_doctor_wait_for_a_cold_driver),
		machine_test(a_request_has_its_place_before_it_asks),
		machine_test(those_who_will_all_be_served_start_the_driver_side_by_side),
		machine_test(but_one_that_does_not_wait_never_waits_for_another_directory),
		machine_test(polling_for_another_directory_does_not_poll_the_driver),
		machine_test(a_signal_handler_can_end_the_wait_for_it),
		machine_test(it_can_fail_after_the_table_was_deleted_during_its_first_look),
		machine_test(a_process_limit_is_named_and_not_waited_out),
		machine_test(only_the_next_has_it_ready),
		machine_test(also_under_the_fair_policy),
		machine_test(what_it_heard_while_waiting_is_not_acted_on),
		machine_test(nothing_stays_open_while_a_card_is_disabled),
		machine_test(nor_does_top_keep_it_open),
		machine_test(nor_a_waiter_that_is_stopped),
		machine_test(a_progress_function_can_end_the_wait_for_it),
		machine_test(without_a_usable_table_it_is_not_asked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
