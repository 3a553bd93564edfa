// SPDX-License-Identifier: MIT
/* Release 1.0.0 beside what it knows nothing of: policies, backfill, nice, disable and cancel. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "compat/releases.h"
#include "support/command.h"
#include "support/locks.h"

#define OLD(...) ARGV(old.command, __VA_ARGS__)
#define NEW(...) ARGV(new.command, __VA_ARGS__)

static const char *output(const char *const argv[], int status)
{
	static struct command command;

	assert_runs(&command, argv, status);
	return command.out.text;
}

static void set_policy(bool fair)
{
	need_old_release();
	output(NEW("policy", fair ? "fair" : "arrival"), 0);
}

/* Each gets the lock when the one before it lets go, and not sooner. */
static void assert_served(struct actor *const actors[], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(actor_result(actors[i]), 0);
		for (size_t later = i + 1; later < count; later++)
			assert_false(actor_answered(actors[later]));
		actor_release(actors[i]);
	}
}

/* A smaller share counts as less use, so it goes first. No two of these fit together. */
static void fair_reorders_on_each_side_of_an_old_waiter_but_not_across(void **state)
{
	struct actor *actors[7];

	set_policy(true);
	actors[0] = start_holder(BY(&old), "device=a");
	actors[2] = start_waiter(NULL, "device=a");
	actors[1] = start_waiter(NULL, "device=a fraction=9/10");
	actors[3] = start_waiter(BY(&old), "device=a");
	actors[5] = start_waiter(NULL, "device=a fraction=7/10");
	actors[4] = start_waiter(NULL, "device=a fraction=6/10");
	actors[6] = start_waiter(BY(&old), "device=a fraction=6/10");
	assert_served(actors, COUNT_OF(actors));
}

static void only_backfill_passes_a_blocked_old_waiter(void **state)
{
	for (int fair = 0; fair < 2; fair++) {
		struct actor *actors[2];

		set_policy(fair);
		actors[0] = start_holder(BY(&old), "device=a");
		actors[1] = start_waiter(BY(&old), "gpus=all");
		assert_int_equal(try_words("wait=0"), -EBUSY);
		output(NEW("run", "-n", "-t", "9m", "true"), 0);
		output(NEW("run", "-n", "-t", fair ? "5h" : "11m", "true"), 75);
		assert_served(actors, COUNT_OF(actors));
	}
}

static void an_old_waiter_outlasts_the_backfill_that_passed_it(void **state)
{
	struct actor *holder, *all;
	struct command quick;

	set_policy(false);
	holder = start_holder(NULL, "device=a");
	all = start_waiter(BY(&old), "gpus=all");
	command_start(&quick, NEW("run", "-t", "9m", "sh", "-c", "echo in; exec cat"), NULL);
	command_expect(&quick, "in");
	actor_release(holder);
	actor_still_waits(all);
	/* It now waits for a job with a limit, and nothing may outlast that. */
	output(NEW("run", "-n", "-t", "9m30s", "true"), 75);
	assert_finishes(&quick, 0);
	assert_int_equal(actor_result(all), 0);
}

/* The policy would let it pass, but it cannot know that. */
static void an_old_waiter_that_fits_is_not_taken_to_be_starting(void **state)
{
	struct actor *actors[3];

	set_policy(true);
	actors[0] = start_holder(NULL, "device=a");
	actors[1] = start_waiter(NULL, "device=a,b");
	actors[2] = start_waiter(BY(&old), "device=b");
	assert_contains(output(NEW("status", "--json"), 0), "\"reason\": \"queued\"");
	output(NEW("run", "-n", "-d", "b", "-t", "1m", "true"), 0);
	assert_served(actors, COUNT_OF(actors));
}

static void nice_lets_a_later_old_waiter_go_first(void **state)
{
	for (int fair = 0; fair < 2; fair++) {
		struct actor *actors[5];

		set_policy(fair);
		actors[0] = start_holder(BY(&old), "device=a");
		actors[4] = start_waiter(NULL, "device=a" WORD_NICE);
		actors[1] = start_waiter(BY(&old), "device=a");
		actors[2] = start_waiter(NULL, "device=a");
		actors[3] = start_waiter(BY(&old), "device=a");
		assert_served(actors, COUNT_OF(actors));
	}
}

static void a_change_of_policy_strands_no_old_waiter(void **state)
{
	for (int fair = 0; fair < 2; fair++) {
		struct actor *actors[4];

		set_policy(!fair);
		actors[0] = start_holder(NULL, "device=a");
		actors[1 + fair] = start_waiter(NULL, "device=a");
		actors[2 - fair] = start_waiter(NULL, "device=a fraction=2/3");
		actors[3] = start_waiter(BY(&old), "device=a");
		set_policy(fair);
		assert_served(actors, COUNT_OF(actors));
	}
}

static void a_disabled_card_keeps_it_off_until_enabled(void **state)
{
	struct actor *holder, *waiter;

	need_old_release();
	holder = start_holder(BY(&old), "device=a");
	waiter = start_waiter(BY(&old), "device=a");
	output(NEW("disable", "a", "b"), 0);
	actor_release(holder);
	actor_still_waits(waiter);
	assert_int_equal(try_as(BY(&old), "device=b shared wait=0"), -EBUSY);
	assert_string_equal(output(OLD("run", "-n", "printenv", "GPULOCK_IDS"), 0), "c\n");
	output(NEW("run", "-n", "--force", "-d", "b", "true"), 0);
	assert_int_equal(try_as(BY(&old), "device=b wait=0"), -EBUSY);
	output(NEW("enable", "all"), 0);
	assert_int_equal(actor_result(waiter), 0);
	assert_int_equal(try_as(BY(&old), "device=b wait=0"), 0);
}

static void an_old_waiter_for_a_disabled_card_holds_up_no_new_one(void **state)
{
	struct actor *both;

	need_old_release();
	output(NEW("disable", "a"), 0);
	both = start_waiter(BY(&old), "device=a,b");
	assert_int_equal(try_words("device=b wait=0"), 0);
	/* Nor does one that is stuck behind it. */
	start_waiter(BY(&old), "device=b");
	assert_int_equal(try_words("device=b wait=0"), 0);
	output(NEW("enable", "a"), 0);
	assert_int_equal(actor_result(both), 0);
}

static void cancel_ends_a_waiting_and_a_running_old_command(void **state)
{
	struct command running, waiting;
	const char *said;

	need_old_release();
	command_start(&running, OLD("run", "-d", "a", "sh", "-c", "echo in; exec cat"), NULL);
	command_expect(&running, "in");
	command_start(&waiting, OLD("run", "-d", "a", "touch", "ran"), NULL);
	command_expect_error(&waiting, "waiting");
	said = output(NEW("cancel", "--mine"), 0);
	assert_contains(said, "cancelled waiter");
	assert_contains(said, "cancelled holder");
	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_int_equal(command_wait(&waiting), KILLED_BY(SIGTERM));
	assert_int_equal(command_wait(&running), KILLED_BY(SIGTERM));
	command_finish(&waiting);
	command_finish(&running);
	assert_int_equal(access(scratch_path("ran"), F_OK), -1);
}

static void its_status_and_reap_leave_the_new_files_alone(void **state)
{
	struct actor *actors[3];
	char *history;

	set_policy(true);
	output(NEW("run", "--label", "earlier", "-t", "1h", "true"), 0);
	output(NEW("disable", "c", "--reason", "fan"), 0);
	await(strstr(output(NEW("history", "--json"), 0), "earlier"));
	history = strdup(output(NEW("history", "--json"), 0));
	sandbox_defer(free, history);
	actors[0] = start_holder(NULL, "device=a label=holding");
	actors[1] = start_waiter(NULL, "device=a label=waiting");
	actors[2] = start_waiter(NULL, "device=a label=patient" WORD_NICE);
	actor_kill(start_holder(NULL, "device=d"));

	assert_string_equal(output(OLD("reap"), 0), "removed d.lock\n");
	assert_contains(output(OLD("status"), 0), "fan");
	assert_contains(output(OLD("status", "--json"), 0), "\"label\": \"waiting\"");
	assert_contains(output(NEW("policy"), 0), "fair");
	assert_string_equal(output(NEW("history", "--json"), 0), history);
	assert_contains(output(NEW("status", "--json"), 0), "\"state\": \"disabled\"");
	assert_int_equal(try_as(BY(&old), "device=c wait=0"), -EBUSY);
	assert_served(actors, COUNT_OF(actors));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(fair_reorders_on_each_side_of_an_old_waiter_but_not_across),
		sandbox_test(only_backfill_passes_a_blocked_old_waiter),
		sandbox_test(an_old_waiter_outlasts_the_backfill_that_passed_it),
		sandbox_test(an_old_waiter_that_fits_is_not_taken_to_be_starting),
		sandbox_test(nice_lets_a_later_old_waiter_go_first),
		sandbox_test(a_change_of_policy_strands_no_old_waiter),
		sandbox_test(a_disabled_card_keeps_it_off_until_enabled),
		sandbox_test(an_old_waiter_for_a_disabled_card_holds_up_no_new_one),
		sandbox_test(cancel_ends_a_waiting_and_a_running_old_command),
		sandbox_test(its_status_and_reap_leave_the_new_files_alone),
	};

	find_releases();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
