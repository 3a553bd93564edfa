// SPDX-License-Identifier: MIT
/* This build in a directory that release 1.1.0 has been using. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "compat/releases.h"
#include "support/command.h"
#include "support/locks.h"
#include "support/machine.h"

#define OLD(...) ARGV(old.command, __VA_ARGS__)
#define NEW(...) ARGV(new.command, __VA_ARGS__)

static const char *output(const char *const argv[], int status)
{
	static struct command command;

	assert_runs(&command, argv, status);
	return command.out.text;
}

static void its_history_is_read_and_continued(void **state)
{
	const char *history;

	need_old_release();
	output(OLD("run", "-d", "b", "--label", "earlier", "sh", "-c", "exit 7"), 7);
	await(strstr(output(OLD("history", "--json"), 0), "earlier"));
	history = output(NEW("history", "--json"), 0);
	assert_contains(history, "\"label\": \"earlier\"");
	assert_contains(history, "\"exit\": 7");
	output(NEW("run", "--label", "later", "true"), 0);
	await(strstr(output(NEW("history", "--json"), 0), "later"));
	assert_contains(output(NEW("history", "--json"), 0), "earlier");
}

static void it_reads_what_watching_stores(void)
{
	struct command job;

	need_old_release();
	output(NEW("policy", "fair", "--patience=17m", "--max-idle=1h"), 0);
	assert_contains(output(OLD("policy"), 0), "17m");
	machine_with_drivers("gpu");
	command_start(
		&job,
		NEW("run", "--label=dozing", "--max-idle=1ms", "sh", "-c", "echo up; exec cat"),
		NULL);
	command_expect(&job, "up");
	await(strstr(output(NEW("status"), 0), "[idle "));
	assert_contains(output(OLD("status"), 0), "dozing");
	output(OLD("run", "true"), 0);
	assert_finishes(&job, 124);
	assert_contains(output(NEW("history", "--json"), 0), "\"outcome\": \"idle\"");
	assert_contains(output(OLD("history", "--json"), 0), "\"outcome\": \"signalled\"");
}

/* A smaller share counts as less use, so it goes first. The two do not fit together. */
static void its_policy_is_followed(void **state)
{
	struct actor *holder, *smaller;

	need_old_release();
	output(OLD("policy", "fair", "--patience", "17m"), 0);
	assert_contains(output(NEW("policy"), 0), "17m");
	holder = start_holder(BY(&new), "device=a");
	start_waiter(BY(&new), "device=a");
	smaller = start_waiter(BY(&new), "device=a fraction=9/10");
	actor_release(holder);
	assert_int_equal(actor_result(smaller), 0);
}

/* Its `disable` also leaves a record in the lock file, which names a process that never ends. */
static void a_card_that_it_disabled_is_free_once_enabled(void **state)
{
	need_old_release();
	output(OLD("disable", "a", "b"), 0);
	output(ARGV("grep", "-qax", "guard=1", lock_path("a.lock")), 0);
	assert_int_equal(try_as(BY(&new), "device=a wait=0"), -EBUSY);
	output(NEW("disable", "--wait", "b"), 0);
	output(NEW("enable", "all"), 0);
	assert_null(strstr(output(NEW("status", "--json"), 0), "\"holders\": [{"));
	assert_int_equal(try_as(BY(&new), "device=a wait=0"), 0);
	output(NEW("reap"), 0);
	assert_int_equal(count_lock_files(".lock"), 0);
}

static void lock_and_unlock(void)
{
	require(!try_words("device=a"));
}

/* From a thread's second lock on, it renames the lock file instead of removing it. */
static void reap_removes_its_spare_files(void **state)
{
	struct role role = { .library = old.library, .prepare = lock_and_unlock };

	need_old_release();
	assert_int_equal(try_as(&role, "device=a"), 0);
	assert_int_equal(count_lock_files(".spare"), 1);
	output(NEW("reap"), 0);
	assert_int_equal(count_lock_files(".spare"), 0);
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
	assert_int_equal(try_as(BY(&new), "device=a wait=0"), 0);
	assert_int_equal(command_wait(&waiting), KILLED_BY(SIGTERM));
	assert_int_equal(command_wait(&running), KILLED_BY(SIGTERM));
	command_finish(&waiting);
	command_finish(&running);
	assert_int_equal(access(scratch_path("ran"), F_OK), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(its_history_is_read_and_continued),
		machine_test(it_reads_what_watching_stores),
		sandbox_test(its_policy_is_followed),
		sandbox_test(a_card_that_it_disabled_is_free_once_enabled),
		sandbox_test(reap_removes_its_spare_files),
		sandbox_test(cancel_ends_a_waiting_and_a_running_old_command),
	};

	find_releases();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
