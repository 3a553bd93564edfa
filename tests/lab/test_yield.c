// SPDX-License-Identifier: MIT
/* `run --yield`. A witness outlives TERM and so it can be seen dying. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lab/lab.h"
#include "store/unreleased.h"

#define FILLER(...) RUN("--yield", "--kill-after", "1m", __VA_ARGS__)

static int count_terms(struct command *filler)
{
	return count_signal(filler, filler->pid, SIGTERM);
}

/* Closing its input would not do, since actors that were started later have a copy. */
static void end_witness(struct command *job, int status)
{
	pid_t witness = atoi(job->out.text + strlen("["));

	require(witness > 1 && !kill(witness, SIGKILL));
	assert_finishes(job, status);
}

static void assert_stayed(struct command *filler)
{
	end_witness(filler, KILLED_BY(SIGKILL));
}

static void assert_yields(struct command *filler)
{
	expect_signal(filler, SIGTERM);
	end_witness(filler, 75);
}

/* Each keeper looks within a second, and a waiter reports once a second. */
static void let_keepers_look(struct actor *waiter)
{
	actor_still_waits(waiter);
	actor_next_report(waiter);
}

static void the_youngest_gives_way_to_another_users_library_call(void **state)
{
	struct command old, young, again;
	struct actor *waiter;

	need_root();
	start_job(&old, FILLER("-d", "a", "witness"));
	command_start(&young,
		      RUN("--yield", "-d", "b", "sh", "-c",
			  "trap 'echo term' TERM; echo up; until read -r _; do :; done"),
		      as_user_a);
	command_expect(&young, "up");
	assert_in_order(scene_json(), "\"state\": \"filler\"", "\"yield\": true");
	assert_in_order(output_of(GPULOCK("status"), 0), "filler", "[yields] ");
	waiter = start_waiter(AS(USER_B), "device=a,b gpus=1");
	assert_contains(waiter->last.text, "as filler");
	command_expect(&young, "term");
	assert_contains(scene_json(), "\"reason\": \"clearing\", \"expected_start\": 1");
	queue_job(&again, FILLER("-d", "b", "witness"));
	let_keepers_look(waiter);
	assert_int_equal(count_terms(&old), 0);
	command_send(&young, "\n");
	assert_finishes(&young, 75);
	assert_contains(young.err.text, "make way");
	assert_int_equal(actor_result(waiter), 0);
	assert_string_equal(waiter->last.text, "b");
	actor_release(waiter);
	expect_witness(&again);
	assert_stayed(&old);
	assert_finishes(&again, 0);
}

static void it_uses_a_kept_card_until_the_waiter_could_start(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a"),
		     *other = start_holder(NULL, "device=b,c"),
		     *all = start_waiter(NULL, "device=a,b,c");
	struct command first, second, again;

	start_waiter(NULL, "device=b");
	queue_job(&first, FILLER("-d", "b", "witness"));
	actor_release(other);
	expect_witness(&first);
	start_job(&second, FILLER("-n", "-d", "c", "witness"));
	let_keepers_look(all);
	assert_int_equal(count_terms(&first) + count_terms(&second), 0);
	actor_release(holder);
	assert_yields(&first);
	/* The cards that are clear stay so while the last filler ends. */
	queue_job(&again, FILLER("-d", "a,b", "-g", "1", "true"));
	output_of(FILLER("-n", "-d", "b", "true"), 75);
	assert_yields(&second);
	assert_int_equal(actor_result(all), 0);
	actor_release(all);
	assert_finishes(&again, 0);
}

static void a_request_that_does_not_wait_gets_the_card(void **state)
{
	struct command filler;

	start_job(&filler, RUN("--yield", "--kill-after", "0.1", "-d", "a", "witness"));
	output_of(RUN("-n", "--nice", "-d", "a", "true"), 75);
	assert_string_equal(output_of(RUN("-n", "printenv", "CUDA_VISIBLE_DEVICES"), 0), "1\n");
	start_holder(NULL, "device=b");
	output_of(RUN("-n", "-d", "a,b", "true"), 75);
	assert_int_equal(count_terms(&filler), 0);
	output_of(RUN("-n", "-d", "a", "true"), 0);
	assert_finishes(&filler, 75);

	start_job(&filler, RUN("--yield", "--kill-after", "0.1", "--name", "db", "witness"));
	assert_int_equal(try_words("name=db wait=0"), 0);
	assert_finishes(&filler, 75);
}

static void only_the_sharers_in_the_way_go(void **state)
{
	struct command old, young;
	struct actor *waiter;

	start_job(&old, FILLER("-d", "a", "--fraction", "1/3", "witness"));
	start_job(&young, FILLER("-d", "a", "--fraction", "1/3", "witness"));
	start_holder(NULL, "device=a fraction=1/3");
	assert_contains(scene_json(), "\"state\": \"shared\"");
	waiter = start_waiter(NULL, "device=a fraction=1/4");
	assert_yields(&young);
	assert_int_equal(actor_result(waiter), 0);
	assert_stayed(&old);
}

static void it_stays_for_a_nice_stopped_or_killed_waiter(void **state)
{
	struct actor *holder = start_holder(NULL, "device=b"), *killed, *stopped, *nice;
	struct command filler;

	start_job(&filler, FILLER("-d", "a", "witness"));
	stopped = start_waiter(NULL, "device=a,b");
	killed = start_waiter(NULL, "device=a");
	nice = start_waiter(NULL, "device=a" WORD_NICE);
	actor_stop(stopped);
	actor_kill(killed);
	await(strstr(scene_json(), "\"reason\": \"stopped\""));
	actor_release(holder);
	let_keepers_look(nice);
	assert_int_equal(count_terms(&filler), 0);
	actor_continue(stopped);
	assert_yields(&filler);
	assert_int_equal(actor_result(stopped), 0);
}

static void another_goes_in_place_of_the_waiters_own_job(void **state)
{
	struct command old, own;

	start_job(&old, FILLER("-d", "a", "witness"));
	command_start(&own,
		      FILLER("-d", "b", "env", "-u", "GPULOCK_TOKEN", "-u", "CUDA_VISIBLE_DEVICES",
			     "sh", "-c",
			     "! gpulock run -n -d b true && gpulock run -d a,b -g 1 true"),
		      NULL);
	assert_yields(&old);
	assert_finishes(&own, 0);
}

static void another_goes_in_place_of_one_whose_keeper_is_stopped(void **state)
{
	struct command old, young;
	struct actor *waiter;
	pid_t keeper;

	start_job(&old, FILLER("-d", "a", "witness"));
	keeper = parent_of(start_job(&young, FILLER("-d", "b", "witness")));
	kill(keeper, SIGSTOP);
	waiter = start_waiter(NULL, "device=a,b gpus=1");
	assert_yields(&old);
	assert_int_equal(actor_result(waiter), 0);
	kill(keeper, SIGCONT);
	assert_stayed(&young);
}

static void it_gives_way_after_its_keeper_was_killed(void **state)
{
	struct command filler;

	kill_keeper_of(
		start_job(&filler, RUN("--yield", "--kill-after", "0.1", "-d", "a", "witness")));
	assert_int_equal(try_words("device=a"), 0);
	assert_finishes(&filler, 75);
}

static void it_goes_for_a_holder_that_would_be_deadlocked(void **state)
{
	struct command filler, holder;
	struct actor *both;

	start_job(&filler, RUN("--yield", "--kill-after", "0.1", "-d", "b", "witness"));
	command_start(&holder,
		      RUN("-d", "a", "sh", "-c",
			  "echo up; read -r _; unset CUDA_VISIBLE_DEVICES; gpulock run -d b true"),
		      NULL);
	command_expect(&holder, "up");
	both = start_waiter(NULL, "device=a,b");
	command_send(&holder, "\n");
	assert_finishes(&holder, 0);
	assert_finishes(&filler, 75);
	assert_int_equal(actor_result(both), 0);
}

static void it_is_in_the_history_but_is_not_charged(void **state)
{
	struct command filler;
	pid_t job;

	start_job(&filler, RUN("--yield", "--kill-after", "0.1", "-d", "a", "witness"));
	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_finishes(&filler, 75);
	assert_contains(output_of(GPULOCK("history", "--json"), 0), "\"yielded\"");
	assert_contains(output_of(GPULOCK("history"), 0), "      1 ");

	job = start_job(&filler, FILLER("-d", "a", "witness"));
	let_keepers_look(start_waiter(NULL, "device=a" WORD_NICE));
	kill_all_but(job);
	kill(job, SIGKILL);
	await(strstr(output_of(GPULOCK("history", "--json"), 0), "\"unreleased\""));
	assert_true(use_of_user(geteuid()) == 0);
	command_wait(&filler);
}

static void the_time_by_which_it_outlived_its_keeper_is_charged(void **state)
{
	struct record record = { .uid = geteuid(),
				 .process.pid = 1,
				 .began = gpulock_moment_now(),
				 .path = { 1, { { .weight = WEIGHT_EXCLUSIVE } } } };
	struct directory dir;

	lock_path("");
	require(!gpulock_directory_open(&dir, false));
	/* In an earlier boot, as the machine may not have been up so long. */
	record.began.boot++;
	record.began.date -= 3 * HOUR_MS;
	record.yield = record.began.uptime + 2 * HOUR_MS;
	record.until = record.yield + HOUR_MS;
	gpulock_unreleased_charge(&dir, "a", &record);
	gpulock_directory_close(&dir);
	assert_in_range(use_of_user(geteuid()), HOUR_MS * 99 / 100, HOUR_MS);
}

static void an_enclosing_job_cannot_lengthen_its_time_to_leave(void **state)
{
	struct command outer, cancel;

	start_job(&outer, RUN("--name", "db", "--label", "outer", "--kill-after", "1h", "gpulock",
			      "run", "--yield", "--kill-after", "0.1", "-d", "a", "witness"));
	command_start(&cancel, GPULOCK("cancel", "--label", "outer"), NULL);
	expect_signal(&outer, SIGTERM);
	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_finishes(&cancel, 0);
	command_finish(&outer);
}

static bool touch_tickets(void)
{
	glob_t tickets;

	require(!glob(lock_path("*.ticket"), 0, NULL, &tickets));
	for (size_t i = 0; i < tickets.gl_pathc; i++)
		utimensat(AT_FDCWD, tickets.gl_pathv[i], NULL, 0);
	globfree(&tickets);
	return true;
}

/* A stopped waiter whose ticket is kept fresh stands for one that thinks another is first. */
static void under_fair_it_looks_past_a_waiter_that_does_not_start(void **state)
{
	struct actor *holder = start_holder(NULL, "device=b");
	struct command filler;
	pid_t job;

	output_of(GPULOCK("policy", "fair"), 0);
	job = start_job(&filler, RUN("--yield", "--kill-after", "0.1", "-d", "a", "witness"));
	start_waiter(NULL, "device=a,b");
	actor_stop(start_waiter(NULL, "device=b"));
	actor_release(holder);
	await(touch_tickets() && !gpulock_process_identify(job, &(struct process){ 0 }));
	assert_finishes(&filler, 75);
}

/* The shell has had its TERM, and exits at a line of input. */
static void start_yielding(struct command *filler)
{
	struct actor *waiter;

	command_start(filler,
		      FILLER("-d", "a", "sh", "-c",
			     "trap 'echo cont' CONT; trap : TERM; echo up; "
			     "until read -r _; do :; done"),
		      NULL);
	command_expect(filler, "up");
	waiter = start_waiter(NULL, "device=a");
	command_expect(filler, "cont");
	actor_kill(waiter);
}

static void it_is_not_run_again_after_cancel_or_ctrl_c(void **state)
{
	struct command filler, cancel;

	start_yielding(&filler);
	kill(filler.pid, SIGINT);
	assert_int_equal(command_wait(&filler), KILLED_BY(SIGINT));
	command_finish(&filler);

	start_yielding(&filler);
	/* `cancel` continues the wrapper only once it has told the keeper. */
	require(!kill(filler.pid, SIGSTOP));
	scene_await_state(filler.pid, 'T');
	command_start(&cancel, GPULOCK("cancel", "--mine"), NULL);
	scene_await_state(filler.pid, 'S');
	command_send(&filler, "\n");
	assert_finishes(&filler, KILLED_BY(SIGTERM));
	assert_finishes(&cancel, 0);
}

static void it_cannot_ask_for_long_to_leave(void **state)
{
	output_of(RUN("--yield", "--kill-after", "5m", "true"), 0);
	assert_contains(output_of(RUN("--yield", "--kill-after", "301", "true"), 125),
			"at most 5m");
}

static void a_plain_sharer_gives_way_if_its_memory_is_needed(void)
{
	struct command old, young, waiter;
	pid_t first, second;

	use_witness();
	scene_enter();
	scene_describe("gpu");
	first = start_job(&old, FILLER("-s", "witness"));
	second = start_job(&young, RUN("--yield", "--kill-after", "0.1", "-s", "witness"));
	scene_describe("gpu used=18G; process pid=%d memory=4G; process pid=%d memory=14G", first,
		       second);
	output_of(RUN("-n", "--mem", "4G", "true"), 0);
	assert_int_equal(count_terms(&young), 0);
	command_start(&waiter, RUN("-n", "--mem", "16G", "true"), NULL);
	expect_signal(&young, SIGTERM);
	scene_describe("gpu used=4G; process pid=%d memory=4G", first);
	assert_finishes(&young, 75);
	assert_finishes(&waiter, 0);
	assert_stayed(&old);
}

static void it_gives_way_to_another_directory(void)
{
	struct command old, young;
	struct actor *waiter;

	use_witness();
	machine_with_drivers("gpu; gpu");
	start_job(&old, FILLER("-d", "0", "witness"));
	start_job(&young, FILLER("-d", "1", "witness"));
	waiter = start_waiter(&(struct role){ .prepare = use_other_directory }, "gpus=1");
	assert_yields(&young);
	assert_int_equal(actor_result(waiter), 0);
	assert_stayed(&old);
}

static void it_gives_way_only_if_outsiders_would_let_the_waiter_start(void)
{
	struct command filler;
	pid_t outsider;

	use_witness();
	scene_enter();
	outsider = scene_start(scene_open, "/dev/nvidia0");
	scene_describe("gpu used=8G; gpu; process pid=%d memory=8G", outsider);
	start_job(&filler, RUN("--yield", "--kill-after", "0.1", "witness"));
	assert_contains(output_of(RUN("-w", "2", "-g", "2", "true"), 75), "without a lock");
	assert_int_equal(count_terms(&filler), 0);
	output_of(RUN("-n", "true"), 0);
	assert_finishes(&filler, 75);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(the_youngest_gives_way_to_another_users_library_call),
		wrapper_test(it_uses_a_kept_card_until_the_waiter_could_start),
		wrapper_test(a_request_that_does_not_wait_gets_the_card),
		wrapper_test(only_the_sharers_in_the_way_go),
		wrapper_test(it_stays_for_a_nice_stopped_or_killed_waiter),
		wrapper_test(another_goes_in_place_of_the_waiters_own_job),
		wrapper_test(another_goes_in_place_of_one_whose_keeper_is_stopped),
		wrapper_test(it_gives_way_after_its_keeper_was_killed),
		wrapper_test(it_goes_for_a_holder_that_would_be_deadlocked),
		wrapper_test(it_is_in_the_history_but_is_not_charged),
		wrapper_test(the_time_by_which_it_outlived_its_keeper_is_charged),
		wrapper_test(an_enclosing_job_cannot_lengthen_its_time_to_leave),
		wrapper_test(under_fair_it_looks_past_a_waiter_that_does_not_start),
		wrapper_test(it_is_not_run_again_after_cancel_or_ctrl_c),
		wrapper_test(it_cannot_ask_for_long_to_leave),
		machine_test(a_plain_sharer_gives_way_if_its_memory_is_needed),
		machine_test(it_gives_way_to_another_directory),
		machine_test(it_gives_way_only_if_outsiders_would_let_the_waiter_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
