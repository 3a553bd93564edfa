// SPDX-License-Identifier: MIT
/* Release 1.1.0 and this build in one lock directory. Every test runs both ways round. */
#include <errno.h>

#include "compat/releases.h"
#include "support/command.h"
#include "support/locks.h"

/* The two, in this run's order. */
static const struct release *one, *other;

#define WITHIN(actor, release) \
	(&(struct role){ .library = (release)->library, .token = (actor)->last.token })

static void holders_exclude_each_other(void)
{
	struct actor *holder = start_holder(BY(one), "device=a,b label=training");
	struct actor *refused = actor_start(BY(other), "device=b wait=0"), *waiter;

	assert_int_equal(actor_result(refused), -EBUSY);
	assert_contains(refused->last.text, "training");
	start_holder(BY(one), "name=a");
	assert_int_equal(try_as(BY(other), "name=a shared wait=0"), -EBUSY);
	assert_int_equal(try_as(BY(other), "gpus=2 wait=0"), 0);
	waiter = start_waiter(BY(other), "device=a");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void shares_add_up(void)
{
	start_holder(BY(one), "device=a fraction=1/2");
	start_holder(BY(other), "device=a mem=6G wait=0");
	assert_int_equal(try_as(BY(one), "device=a fraction=1/3 wait=0"), -EBUSY);
	assert_int_equal(try_as(BY(other), "device=a fraction=1/3 wait=0"), -EBUSY);
	assert_int_equal(try_as(BY(other), "device=a fraction=1/4 wait=0"), 0);
	start_holder(BY(one), "device=b shared");
	assert_int_equal(try_as(BY(other), "device=b wait=0"), -EBUSY);
}

static void there_is_one_queue(void)
{
	struct actor *actors[7] = { start_holder(BY(one), "device=a") };

	for (size_t i = 1; i < COUNT_OF(actors); i++) {
		actors[i] = start_waiter(BY(i % 3 ? other : one), "device=a,b");
		assert_int_equal(actors[i]->last.ahead, i - 1);
		assert_int_equal(try_as(BY(i % 3 ? one : other), "device=b wait=0"), -EBUSY);
	}
	for (size_t i = 0; i < COUNT_OF(actors); i++) {
		if (i + 1 < COUNT_OF(actors))
			actor_still_waits(actors[i + 1]);
		actor_release(actors[i]);
	}
}

static void a_nice_waiter_lets_a_later_one_go_first(void)
{
	struct actor *holder = start_holder(BY(one), "device=a");
	struct actor *nice = start_waiter(BY(one), "device=a" WORD_NICE);
	struct actor *later = start_waiter(BY(other), "device=a");

	actor_release(holder);
	assert_int_equal(actor_result(later), 0);
	actor_still_waits(nice);
	actor_release(later);
	assert_int_equal(actor_result(nice), 0);
}

static void a_stopped_waiter_is_passed_over(void)
{
	struct actor *holder = start_holder(BY(one), "device=a");
	struct actor *stopped = start_waiter(BY(one), "device=a");
	struct actor *passer = start_waiter(BY(other), "device=a");

	actor_stop(stopped);
	actor_release(holder);
	actor_release(passer);
	actor_continue(stopped);
	assert_int_equal(actor_result(stopped), 0);
}

static void locks_nest(void)
{
	struct actor *parent = start_holder(BY(one), "device=a");
	struct actor *child = start_holder(WITHIN(parent, other), "device=a wait=0");
	struct actor *sibling = start_waiter(WITHIN(parent, one), "device=a");

	assert_int_equal(try_as(WITHIN(child, one), "device=a fraction=1/2 wait=0"), 0);
	actor_release(child);
	assert_int_equal(actor_result(sibling), 0);
	actor_kill(parent);
	assert_int_equal(try_as(BY(other), "device=a shared wait=0"), -EBUSY);
}

static void deleted_files_change_nothing(void)
{
	struct actor *holder = start_holder(BY(one), "device=a fraction=2/3");
	struct actor *waiter = start_waiter(BY(other), "device=a,b");

	delete_lock_files();
	assert_int_equal(try_as(BY(other), "device=a fraction=1/2 wait=0"), -EBUSY);
	actor_still_waits(waiter);
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static pid_t job;

static void name_the_job(struct gpulock_lock *lock)
{
	require(!library.lock_set_pid(lock, job));
}

static void the_dead_leave_and_their_jobs_stay(void)
{
	struct actor *holder, *dead, *waiter;

	job = start_sleeper();
	holder = start_holder(&(struct role){ .library = one->library, .holding = name_the_job },
			      "device=a");
	dead = start_waiter(BY(one), "device=a");
	actor_kill(dead);
	actor_kill(holder);
	assert_int_equal(try_as(BY(other), "device=a wait=0"), -EBUSY);
	waiter = start_waiter(BY(other), "device=a");
	kill_child(job);
	assert_int_equal(actor_result(waiter), 0);
}

static void status_shows_and_reap_spares_the_other(void)
{
	struct actor *holder = start_holder(BY(one), "device=a fraction=3/4 label=holding");
	struct actor *waiter = start_waiter(BY(one), "device=a,b label=waiting");
	struct command command;

	actor_kill(start_holder(BY(one), "device=c label=dead"));
	assert_runs(&command, ARGV(other->command, "reap"), 0);
	assert_string_equal(command.out.text, "removed c.lock\n");
	assert_runs(&command, ARGV(other->command, "status", "--json"), 0);
	assert_contains(strstr(command.out.text, "\"holders\": [{"), "\"label\": \"holding\"");
	assert_contains(command.out.text, "\"fraction\": 0.750000");
	assert_contains(strstr(command.out.text, "\"waiters\": [{"), "\"label\": \"waiting\"");
	assert_contains(command.out.text, "\"count\": 2");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void commands_exclude_and_nest(void)
{
	struct command holder, run;

	command_start(&holder,
		      ARGV(one->command, "run", "-d", "b", other->command, "run", "-n", "sh", "-c",
			   "echo has $GPULOCK_IDS; exec cat"),
		      NULL);
	command_expect(&holder, "has b\n");
	assert_runs(&run, ARGV(other->command, "run", "-n", "-d", "b", "true"), 75);
	assert_finishes(&holder, 0);
	assert_runs(&run, ARGV(other->command, "run", "-n", "-d", "b", "true"), 0);
}

static void a_disabled_card_is_left_alone_until_enabled(void)
{
	struct command command;
	struct actor *waiter;

	assert_runs(&command, ARGV(one->command, "disable", "a", "b", "--reason", "loud fan"), 0);
	assert_runs(&command, ARGV(other->command, "status"), 0);
	assert_contains(command.out.text, "loud fan");
	assert_int_equal(try_as(BY(other), "device=b shared wait=0"), -EBUSY);
	assert_runs(&command, ARGV(other->command, "run", "-n", "--force", "-d", "a", "true"), 0);
	waiter = start_waiter(BY(other), "device=a");
	assert_runs(&command, ARGV(one->command, "enable", "a"), 0);
	assert_int_equal(actor_result(waiter), 0);
	assert_runs(&command, ARGV(other->command, "enable", "b"), 0);
	assert_int_equal(try_as(BY(one), "device=b wait=0"), 0);
}

static void play(void (*test)(void), const struct release *first, const struct release *second)
{
	need_old_release();
	one = first;
	other = second;
	test();
}

static void old_first(void **test)
{
	play((void (*)(void)) * test, &old, &new);
}

static void new_first(void **test)
{
	play((void (*)(void)) * test, &new, &old);
}

#define one_way(test, way)                                                            \
	{                                                                             \
#test ", " #way, way, sandbox_setup, sandbox_teardown, (void *)(test) \
	}
#define both_ways(test) one_way(test, old_first), one_way(test, new_first)

int main(void)
{
	const struct CMUnitTest tests[] = {
		both_ways(holders_exclude_each_other),
		both_ways(shares_add_up),
		both_ways(there_is_one_queue),
		both_ways(locks_nest),
		both_ways(deleted_files_change_nothing),
		both_ways(the_dead_leave_and_their_jobs_stay),
		both_ways(status_shows_and_reap_spares_the_other),
		both_ways(commands_exclude_and_nest),
		both_ways(a_disabled_card_is_left_alone_until_enabled),
		both_ways(a_nice_waiter_lets_a_later_one_go_first),
		both_ways(a_stopped_waiter_is_passed_over),
	};

	find_releases();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
