// SPDX-License-Identifier: MIT
/* Locks within locks. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "format/ticket.h"
#include "format/token.h"
#include "support/locks.h"

#define WITHIN(actor) (&(struct role){ .token = (actor)->last.token })

static int try_within(const struct actor *ancestor, const char *words)
{
	struct actor *actor = actor_start(WITHIN(ancestor), words);
	int result = actor_result(actor);

	if (!result)
		actor_release(actor);
	return result;
}

static void siblings_take_turns_ahead_of_outsiders(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a");
	struct actor *outsider = start_waiter(NULL, "device=a");
	struct actor *first = start_holder(WITHIN(parent), "device=a label=first");
	struct actor *second = start_waiter(WITHIN(parent), "device=a");

	assert_contains(second->last.text, "first");
	assert_int_equal(second->last.ahead, 0);
	actor_kill(first);
	actor_release(second);
	actor_still_waits(outsider);
	actor_release(parent);
	assert_int_equal(actor_result(outsider), 0);
}

static void child_keeps_outsiders_out_after_its_ancestors_leave(void **state)
{
	struct actor *top = start_holder(NULL, "device=a");
	struct actor *middle = start_holder(WITHIN(top), "device=a");
	struct actor *outsider = start_waiter(NULL, "device=a shared");
	struct actor *bottom;

	actor_kill(top);
	bottom = start_holder(WITHIN(middle), "device=a wait=0");
	actor_release(middle);
	actor_still_waits(outsider);
	delete_lock_files();
	assert_int_equal(try_words("device=a shared wait=0"), -EBUSY);
	actor_still_waits(outsider);
	actor_release(bottom);
	assert_int_equal(actor_result(outsider), 0);
}

static void token_of_a_departed_owner_grants_nothing(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a");
	struct actor *child = start_holder(WITHIN(parent), "device=a");
	struct actor *orphan = start_waiter(WITHIN(parent), "device=a");

	actor_release(parent);
	actor_still_waits(orphan);
	actor_release(child);
	assert_int_equal(actor_result(orphan), 0);
	assert_contains(read_file(lock_path("a.lock")), "\nslots=0=720721\n");
	assert_int_equal(try_within(parent, "device=a wait=0"), -EBUSY);
}

static void altered_token_grants_nothing(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a fraction=1/2");

	assert_int_equal(try_within(parent, "device=a wait=0"), 0);
	strchr(parent->last.token, '=')[1] ^= 1;
	assert_int_equal(try_within(parent, "device=a wait=0"), -EBUSY);
}

static void fractions_are_of_the_holding(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a mem=7G");
	struct actor *other = start_holder(NULL, "device=a fraction=1/2");

	assert_int_equal(try_within(parent, "device=a mem=8G"), -ERANGE);
	assert_int_equal(try_within(parent, "device=a mem=7G wait=0"), 0);
	start_holder(WITHIN(parent), "device=a mem=3.5G");
	start_holder(WITHIN(parent), "device=a fraction=1/2 wait=0");
	assert_int_equal(try_within(parent, "device=a fraction=1/100 wait=0"), -EBUSY);
	assert_int_equal(try_within(other, "device=a wait=0"), 0);
	assert_int_equal(try_words("device=a mem=5G wait=0"), 0);
}

static void tokens_add_up_over_levels(void **state)
{
	struct actor *device = start_holder(NULL, "device=a,b");
	struct actor *name = start_holder(WITHIN(device), "name=build");

	start_holder(NULL, "device=c");
	assert_int_equal(try_within(name, "device=b,d wait=0"), 0);
	assert_int_equal(try_within(name, "name=build wait=0"), 0);
	assert_int_equal(try_within(name, "device=c wait=0"), -EBUSY);
	assert_int_equal(try_within(device, "name=build wait=0"), -EBUSY);
}

static void child_may_pass_one_who_waits_for_its_ancestor(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a");
	struct actor *both = start_waiter(NULL, "device=a,b");

	assert_int_equal(try_within(parent, "device=b"), 0);
	actor_still_waits(both);
}

static void siblings_do_not_pass_each_other(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a,b");

	start_holder(WITHIN(parent), "device=a");
	start_waiter(WITHIN(parent), "device=a,b");
	assert_int_equal(try_within(parent, "device=b wait=2.5s"), -ETIMEDOUT);
}

static void depth_is_limited(void **state)
{
	struct actor *actor = start_holder(NULL, "device=a");

	for (int depth = 1; depth < MAX_DEPTH; depth++)
		actor = start_holder(WITHIN(actor), "device=a wait=0");
	actor = actor_start(WITHIN(actor), "device=a");
	assert_int_equal(actor_result(actor), -ELOOP);
	assert_contains(actor->last.text, "nested 16 deep");
}

static void malformed_token_is_named(void **state)
{
	static char huge[MAX_TOKEN_LENGTH + 2];
	const char *const tokens[] = {
		"junk",	    "a:",	 "a:1",	       "a:1:",	       "a:1:0", "a:1:0=",
		"a:1:0=1x", "a/b:1:0=1", "a:1:1024=1", "a:1:0=720722", ",",	"a:1:0=1/",
	};

	for (size_t i = 0; i < COUNT_OF(tokens); i++) {
		setenv("GPULOCK_TOKEN", tokens[i], 1);
		assert_int_equal(try_words("device=a"), -EINVAL);
		assert_contains(gpulock_message(), "GPULOCK_TOKEN");
	}
	memset(huge, 'a', sizeof(huge) - 1);
	setenv("GPULOCK_TOKEN", huge + MAX_TOKEN_LENGTH - KEY_SIZE, 1);
	assert_int_equal(try_words("device=a"), -EINVAL);
	setenv("GPULOCK_TOKEN", huge, 1);
	assert_int_equal(try_words("device=a"), -E2BIG);
	setenv("GPULOCK_TOKEN", "", 1);
	assert_int_equal(try_words("device=a"), 0);
	assert_int_equal(
		try_within(start_holder(&(struct role){ .token = "b:1:0=1:later," }, "device=a"),
			   "device=a wait=0"),
		0);
}

static void orphan_joins_the_back_of_the_outer_queue(void **state)
{
	struct actor *parent = start_holder(NULL, "device=a");
	struct actor *child = start_holder(WITHIN(parent), "device=a");
	struct actor *first = start_waiter(NULL, "device=a");
	struct actor *second = start_waiter(NULL, "device=a");
	struct actor *orphan = start_waiter(WITHIN(parent), "device=a");

	actor_release(parent);
	actor_still_waits(orphan);
	assert_int_equal(orphan->last.ahead, 2);
	actor_release(child);
	actor_release(first);
	actor_release(second);
	assert_int_equal(actor_result(orphan), 0);
}

static void name_the_parent(struct gpulock_lock *lock)
{
	require(!gpulock_lock_set_pid(lock, getppid()));
}

static void job_that_lost_its_keeper_refuses_its_children(void **state)
{
	struct actor *keeper =
		start_holder(&(struct role){ .holding = name_the_parent }, "device=a");
	struct actor *child;

	actor_kill(keeper);
	child = actor_start(WITHIN(keeper), "device=a");
	assert_int_equal(actor_result(child), -EDEADLK);
	assert_contains(child->last.text, "lost its keeper");
	start_waiter(NULL, "device=a");
	assert_int_equal(actor_result(actor_start(WITHIN(keeper), "device=a")), -EDEADLK);
	keeper = start_holder(&(struct role){ .holding = name_the_parent }, "device=b shared");
	actor_kill(keeper);
	assert_int_equal(try_within(keeper, "device=b shared"), 0);
}

static void memory_within_a_whole_or_weightless_holding_is_the_cards(void **state)
{
	assert_int_equal(try_within(start_holder(NULL, "device=a"), "device=a mem=24G"), 0);
	assert_int_equal(try_within(start_holder(NULL, "device=b shared"), "device=b mem=24G"), 0);
}

static void a_token_may_have_more_locks_than_a_ticket_lists(void **state)
{
	struct gpulock_lock *locks[MAX_ANCESTORS + 1];
	char words[32];

	for (size_t i = 0; i < COUNT_OF(locks); i++) {
		snprintf(words, sizeof(words), "name=n%zu", i);
		require(!acquire_words(words, &locks[i]));
		setenv("GPULOCK_TOKEN", token_of(locks[i]), 1);
	}
	assert_int_equal(try_words("name=n0 wait=0"), 0);
	assert_int_equal(try_words(words), 0);
	for (size_t i = COUNT_OF(locks); i--;)
		require(!gpulock_release(locks[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(siblings_take_turns_ahead_of_outsiders),
		sandbox_test(child_keeps_outsiders_out_after_its_ancestors_leave),
		sandbox_test(token_of_a_departed_owner_grants_nothing),
		sandbox_test(altered_token_grants_nothing),
		sandbox_test(fractions_are_of_the_holding),
		sandbox_test(tokens_add_up_over_levels),
		sandbox_test(child_may_pass_one_who_waits_for_its_ancestor),
		sandbox_test(siblings_do_not_pass_each_other),
		sandbox_test(depth_is_limited),
		sandbox_test(malformed_token_is_named),
		sandbox_test(orphan_joins_the_back_of_the_outer_queue),
		sandbox_test(job_that_lost_its_keeper_refuses_its_children),
		sandbox_test(memory_within_a_whole_or_weightless_holding_is_the_cards),
		sandbox_test(a_token_may_have_more_locks_than_a_ticket_lists),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
