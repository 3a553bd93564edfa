// SPDX-License-Identifier: MIT
/* `gpulock disable` and `gpulock enable`. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lab/lab.h"
#include "lock/claim.h"

#define DISABLE(...) output_of(GPULOCK("disable", __VA_ARGS__), 0)
#define ENABLE(...) output_of(GPULOCK("enable", __VA_ARGS__), 0)
#define IDS(...) output_of(RUN("-n", __VA_ARGS__, "printenv", "GPULOCK_IDS"), 0)

static void a_disabled_card_is_not_handed_out(void **state)
{
	assert_string_equal(DISABLE("0,c", "--reason", " fan\033[2J "),
			    "disabled GPU 0 (a)\ndisabled GPU 2 (c)\n");
	assert_string_equal(IDS("-g", "1"), "b\n");
	assert_string_equal(IDS("-g", "ALL"), "b,d\n");
	assert_in_order(output_of(RUN("-n", "-g", "3", "true"), 75),
			"GPU 0 (a) has been disabled by ", ": fan\\x1b[2J\n");
	assert_int_equal(try_words("device=a shared wait=0"), -EBUSY);
	assert_string_equal(IDS("--force", "-d", "0"), "a\n");
	assert_contains(output_of(RUN("--force", "true"), 125), "needs -d");
	assert_in_order(scene_json(),
			"\"state\": \"disabled\", \"fault\": null, \"disabled\": {\"user\"", "fan",
			"\"free\", \"fault\": null, \"disabled\": null");
	assert_in_order(output_of(GPULOCK("status"), 0), "0 a disabled", "ago: fan");
	assert_contains(DISABLE("a"), "was already disabled by");
	output_of(GPULOCK("reap"), 0);
	assert_int_equal(try_words("device=c wait=0"), -EBUSY);
	ENABLE("a", "2");
	assert_string_equal(IDS("-g", "all"), "a,b,c,d\n");
	assert_int_equal(count_lock_files(".lock") + count_lock_files(".disabled"), 0);
}

static void bad_input_changes_nothing(void **state)
{
	char reason[300] = "";

	memset(reason, 'x', sizeof(reason) - 1);
	assert_contains(output_of(GPULOCK("disable"), 125), "name a device");
	assert_contains(output_of(GPULOCK("disable", "a", "9"), 125), "9");
	output_of(GPULOCK("disable", ""), 125);
	assert_contains(output_of(GPULOCK("disable", "a", "--reason", reason), 125), "255 bytes");
	assert_contains(ENABLE("a"), "was not disabled");
	assert_int_equal(count_lock_files(".disabled"), 0);
}

static void a_word_that_may_belong_to_an_option_is_refused(void **state)
{
	assert_contains(output_of(GPULOCK("disable", "0", "--wait", "1"), 125), "takes no time");
	assert_contains(output_of(GPULOCK("disable", "0", "--wait", "5m"), 125), "takes no time");
	assert_contains(output_of(GPULOCK("disable", "--wait", "1", "0"), 125), "ambiguous");
	assert_contains(output_of(GPULOCK("disable", "0", "--reason", "fan", "2"), 125), "quotes");
	assert_int_equal(count_lock_files(".disabled"), 0);
	assert_string_equal(DISABLE("--wait", "1", "--reason", "fan"), "disabled GPU 1 (b)\n");
	DISABLE("0", "2", "--wait");
	assert_int_equal(count_lock_files(".disabled"), 3);
}

static void inside_a_job_the_machines_own_number_is_given_too(void **state)
{
	const char *gpulock = build_path("gpulock");

	assert_contains(output_of(RUN("-d3", gpulock, "status"), 0), "0 d [card 3] held");
	assert_contains(output_of(RUN("-d3", gpulock, "history"), 0), "0 [card 3]");
	assert_string_equal(output_of(RUN("-d3", gpulock, "disable", "0"), 0),
			    "disabled GPU 0 (d) [card 3 of the machine]\n");
	assert_null(strstr(output_of(GPULOCK("status"), 0), "[card "));
}

static void its_job_finishes_and_wait_returns_then(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a"),
		     *next = start_waiter(NULL, "device=a");
	struct command drain;

	command_start(&drain, GPULOCK("disable", "--wait", "a"), NULL);
	command_expect(&drain, "disabled");
	actor_release(start_holder(&(struct role){ .token = holder->last.token }, "device=a"));
	actor_still_waits(next);
	assert_true(gpulock_process_identify(drain.pid, &(struct process){ 0 }));
	actor_release(holder);
	assert_finishes(&drain, 0);
	actor_still_waits(next);
	assert_contains(next->last.text, "has been disabled");
}

static void one_that_needs_it_holds_up_nobody_and_keeps_its_place(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *both = start_waiter(NULL, "device=a,b"),
		     *passer = start_waiter(NULL, "device=b"), *later;

	DISABLE("a");
	assert_int_equal(actor_result(passer), 0);
	assert_contains(scene_json(), "\"reason\": \"disabled\", \"expected_start\": null");
	later = start_waiter(NULL, "device=a");
	actor_release(holder);
	actor_release(passer);
	assert_int_equal(try_words("device=b wait=0"), 0);
	actor_stop(both);
	ENABLE("a");
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	actor_continue(both);
	actor_release(both);
	assert_int_equal(actor_result(later), 0);
}

static void waiters_use_the_others_and_then_it_in_their_order(void **state)
{
	struct actor *holder = start_holder(NULL, "device=b,c,d"), *waiters[3];

	DISABLE("a");
	for (size_t i = 0; i < COUNT_OF(waiters); i++)
		waiters[i] = start_waiter(NULL, "gpus=1");
	assert_string_equal(IDS("--force", "-d", "a"), "a\n");
	/* As someone might by hand, which tells no waiter. */
	require(!unlink(lock_path("a.disabled")));
	assert_int_equal(actor_result(waiters[0]), 0);
	assert_string_equal(waiters[0]->last.text, "a");
	actor_still_waits(waiters[1]);
	actor_release(holder);
}

static void all_follows_what_is_enabled(void **state)
{
	struct actor *all;

	start_holder(NULL, "device=a");
	DISABLE(" All ");
	all = start_waiter(NULL, "gpus=all");
	ENABLE("a", "b", "c");
	actor_still_waits(all);
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	DISABLE("a");
	assert_int_equal(actor_result(all), 0);
	assert_string_equal(all->last.text, "b,c");
}

static void the_fair_policy_leaves_it_out_too(void **state)
{
	struct actor *holder = start_holder(NULL, "device=b,c,d"), *one;

	output_of(GPULOCK("policy", "fair", "--patience", "1ms"), 0);
	DISABLE("a");
	start_waiter(NULL, "gpus=4");
	one = start_waiter(NULL, "gpus=1");
	actor_release(holder);
	assert_int_equal(actor_result(one), 0);
	assert_string_equal(one->last.text, "b");
}

static void who_may_enable(void **state)
{
	need_root();
	lock_path("");
	output_as(as_user_a, GPULOCK("disable", "all"), 0);
	assert_contains(output_of(RUN("-n", "true"), 75), "disabled by 61001");
	assert_contains(output_as(as_user_b, GPULOCK("enable", "a"), 125), "only 61001");
	assert_int_equal(try_words("wait=0"), -EBUSY);
	output_as(as_user_a, GPULOCK("enable", "a"), 0);
	DISABLE("d", "--reason", "mine now");
	assert_contains(output_as(as_user_a, GPULOCK("enable", "d"), 125), "only root");
	ENABLE("b");
	require(!chown(scratch_path("locks"), USER_B, USER_B));
	output_as(as_user_b, GPULOCK("enable", "c"), 0);
	assert_string_equal(IDS("-g", "all"), "a,b,c\n");
}

static void a_card_that_is_gone_can_be_enabled(void **state)
{
	DISABLE("c", "d");
	setenv("GPULOCK_DEVICES", "a", 1);
	assert_string_equal(ENABLE("c"), "enabled c\n");
	assert_string_equal(ENABLE("all"), "enabled d\n");
}

static void junk_in_place_of_a_marker_is_replaced(void **state)
{
	struct stat other;

	write_file(scratch_path("other"), "x");
	require(!mkfifo(lock_path("a.disabled"), 0666) && !mkdir(lock_path("b.disabled"), 0777));
	require(!symlink("../other", lock_path("c.disabled")));
	require(!link(text_of("%s", scratch_path("other")), lock_path("d.disabled")));
	DISABLE("all");
	assert_int_equal(try_words("wait=0"), -EBUSY);
	assert_true(!stat(scratch_path("other"), &other) && other.st_size == 1);
}

static void lock_files_have_no_part_in_it(void **state)
{
	int fd = open(lock_path("a.lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	require(!lockf(fd, F_LOCK, 0) && !mkdir(lock_path("b.lock"), 0777));
	assert_string_equal(DISABLE("a", "b"), "disabled GPU 0 (a)\ndisabled GPU 1 (b)\n");
	assert_string_equal(ENABLE("a"), "enabled GPU 0 (a)\n");
	close(fd);
}

/* As if the marker had been made just after the request looked for one. */
static void a_claim_that_began_earlier_is_turned_back(void **state)
{
	struct record record = record_for(getpid());
	struct watch watch = { 0 };
	struct directory dir;
	struct claim claim;

	require(!gpulock_directory_open(&dir, true));
	gpulock_claim_init(&claim, &dir, "a");
	DISABLE("a");
	assert_int_equal(gpulock_claim_take(&claim, &record, &watch), -EAGAIN);
	require(!gpulock_claim_drop(&claim, 1));
	claim.force = true;
	assert_int_equal(gpulock_claim_take(&claim, &record, &watch), 0);
	require(!gpulock_claim_drop(&claim, 1));
	gpulock_directory_close(&dir);
}

static void the_record_of_a_dead_script_is_no_obstacle(void **state)
{
	pid_t script = start_sleeper();

	write_file(lock_path("a.lock"), text_of("%d\n", script));
	kill_child(script);
	assert_string_equal(DISABLE("a"), "disabled GPU 0 (a)\n");
}

static void a_marker_needs_no_text_and_no_sensible_date(void **state)
{
	static const time_t dates[] = { 0, 12000000000 };

	write_file(lock_path("a.disabled"), "");
	for (size_t i = 0; i < COUNT_OF(dates); i++) {
		const struct timespec times[] = { { dates[i], 0 }, { dates[i], 0 } };

		require(!utimensat(AT_FDCWD, lock_path("a.disabled"), times, 0));
		assert_int_equal(try_words("device=a wait=0"), -EBUSY);
		assert_contains(gpulock_message(), "has been disabled by");
	}
}

static void a_marker_that_cannot_be_read_still_disables(void **state)
{
	struct actor *actor;

	need_root();
	DISABLE("a", "--reason", "fan");
	require(!chmod(lock_path("a.disabled"), 0600));
	actor = actor_start(AS(USER_A), "device=a wait=0");
	assert_int_equal(actor_result(actor), -EBUSY);
	assert_contains(actor->last.text, "has been disabled by root");
}

static void a_waiter_at_the_back_notices_a_card_that_is_enabled(void **state)
{
	struct actor *waiter;

	DISABLE("b");
	start_holder(NULL, "device=a");
	start_waiter(NULL, "device=a");
	waiter = start_waiter(NULL, "device=a,b gpus=1");
	/* By then it has stopped looking at the whole queue. */
	for (int tick = 0; tick < 5; tick++)
		actor_next_report(waiter);
	ENABLE("b");
	assert_int_equal(actor_result(waiter), 0);
	assert_string_equal(waiter->last.text, "b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(a_disabled_card_is_not_handed_out),
		wrapper_test(bad_input_changes_nothing),
		wrapper_test(a_word_that_may_belong_to_an_option_is_refused),
		wrapper_test(inside_a_job_the_machines_own_number_is_given_too),
		wrapper_test(its_job_finishes_and_wait_returns_then),
		wrapper_test(one_that_needs_it_holds_up_nobody_and_keeps_its_place),
		wrapper_test(waiters_use_the_others_and_then_it_in_their_order),
		wrapper_test(all_follows_what_is_enabled),
		wrapper_test(the_fair_policy_leaves_it_out_too),
		wrapper_test(who_may_enable),
		wrapper_test(a_card_that_is_gone_can_be_enabled),
		wrapper_test(junk_in_place_of_a_marker_is_replaced),
		wrapper_test(lock_files_have_no_part_in_it),
		wrapper_test(a_claim_that_began_earlier_is_turned_back),
		wrapper_test(the_record_of_a_dead_script_is_no_obstacle),
		wrapper_test(a_marker_needs_no_text_and_no_sensible_date),
		wrapper_test(a_marker_that_cannot_be_read_still_disables),
		wrapper_test(a_waiter_at_the_back_notices_a_card_that_is_enabled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
