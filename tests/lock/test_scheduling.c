// SPDX-License-Identifier: MIT
/* Several devices, shares and names. */
#include <errno.h>
#include <stdio.h>

#include "support/locks.h"

static void expect_ids(const char *words, const char *ids)
{
	struct actor *actor = start_holder(NULL, words);

	assert_string_equal(actor->last.text, ids);
	actor_release(actor);
}

static void requests_get_what_they_name(void **state)
{
	expect_ids("", "a");
	expect_ids("gpus=all", "a,b,c,d");
	expect_ids("device=3,a", "d,a");
	expect_ids("device=c,b gpus=ALL", "c,b");
	start_holder(NULL, "device=b");
	expect_ids("gpus=2", "a,c");
	expect_ids("device=b,d gpus=1", "d");
}

static void impossible_requests_fail_at_once(void **state)
{
	start_holder(NULL, "gpus=all");
	assert_int_equal(try_words("gpus=5"), -ENODEV);
	assert_contains(gpulock_message(), "5 GPUs were asked for, but only 4");
	assert_int_equal(try_words("device=a gpus=2"), -ENODEV);
	assert_int_equal(try_words("mem=25G"), -ERANGE);
	assert_contains(gpulock_message(), "25G");
	assert_int_equal(try_words("name=x gpus=1"), -EINVAL);
	assert_int_equal(try_words("name=x device=a"), -EINVAL);
	assert_int_equal(try_words("name=x mem=1G"), -EINVAL);
	setenv("GPULOCK_DEVICES", "e", 1);
	assert_int_equal(try_words("mem=1G"), -ENOTSUP);
	assert_contains(gpulock_message(), "GPULOCK_DEVICES");
}

static void waiter_holds_nothing_and_blocks_only_what_it_could_use(void **state)
{
	struct actor *holder = start_holder(NULL, "device=b");
	struct actor *pair = start_waiter(NULL, "device=a,b");
	struct actor *single = start_waiter(NULL, "device=a");

	assert_int_equal(count_lock_files("a.lock"), 0);
	expect_ids("gpus=2 wait=0", "c,d");
	actor_release(holder);
	assert_int_equal(actor_result(pair), 0);
	actor_still_waits(single);
}

static unsigned int devices_of(const struct actor *actor)
{
	unsigned int set = 0;

	for (const char *id = actor->last.text; *id; id++)
		set |= *id == ',' ? 0 : 1U << (*id - 'a');
	return set;
}

static void twenty_jobs_start_in_order_and_never_share(void **state)
{
	struct actor *gate = start_holder(NULL, "gpus=all"), *jobs[20];
	unsigned int in_use = 0;
	size_t ended = 0;

	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		jobs[i] = start_waiter(NULL, i % 6 == 3 ? "gpus=2" : "gpus=1");
	actor_release(gate);
	for (size_t i = 0; i < COUNT_OF(jobs); i++) {
		int needed = i % 6 == 3 ? 2 : 1;

		while (4 - __builtin_popcount(in_use) < needed) {
			/* Even with a device to spare, nobody passes a job that needs two. */
			for (size_t later = i; later < COUNT_OF(jobs); later++)
				actor_still_waits(jobs[later]);
			in_use &= ~devices_of(jobs[ended]);
			actor_release(jobs[ended++]);
		}
		assert_int_equal(actor_result(jobs[i]), 0);
		assert_int_equal(__builtin_popcount(devices_of(jobs[i])), needed);
		assert_int_equal(in_use & devices_of(jobs[i]), 0);
		in_use |= devices_of(jobs[i]);
	}
}

static void shares_add_up_to_one(void **state)
{
	struct actor *third = start_holder(NULL, "device=a fraction=1/3"), *waiter;

	start_holder(NULL, "device=a mem=8G");
	start_holder(NULL, "device=a shared");
	start_holder(NULL, "device=a fraction=1/3");
	assert_int_equal(try_words("device=a mem=1K wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a shared wait=0"), 0);
	waiter = start_waiter(NULL, "device=a fraction=25%");
	actor_kill(third);
	assert_int_equal(actor_result(waiter), 0);

	start_holder(NULL, "device=b fraction=1");
	assert_int_equal(try_words("device=b shared wait=0"), 0);
	start_holder(NULL, "device=c");
	assert_int_equal(try_words("device=c shared wait=0"), -EBUSY);
	for (int i = 0; i < 17; i++)
		start_holder(NULL, "device=d fraction=1/17 wait=0");
	assert_int_equal(try_words("device=d fraction=1/17 wait=0"), -EBUSY);
}

static void sharers_go_to_the_least_loaded_card_that_fits(void **state)
{
	setenv("GPULOCK_DEVICES", "small:8G,big:32G,bigger:64G", 1);
	start_holder(NULL, "device=big fraction=1/4");
	expect_ids("mem=16G", "bigger");
	start_holder(NULL, "device=bigger fraction=1/2");
	expect_ids("mem=16G", "big");
	expect_ids("mem=4G", "small");
	assert_int_equal(try_words("mem=16G gpus=3"), -ERANGE);
}

static void first_line_names_the_latest_sharer(void **state)
{
	struct actor *first = start_holder(NULL, "device=a shared");
	struct actor *second = start_holder(NULL, "device=a shared");

	assert_int_equal(strtol(read_file(lock_path("a.lock")), NULL, 10), second->pid);
	actor_release(second);
	assert_int_equal(strtol(read_file(lock_path("a.lock")), NULL, 10), first->pid);
}

static void benchmark_runs_alone_between_two_runners_tests(void **state)
{
	const struct role runners[] = { { USER_A, .container = true },
					{ USER_B, .container = true } };
	struct actor *tests[12], *benchmark = NULL;

	need_containers();
	for (size_t i = 0; i < COUNT_OF(tests); i++) {
		if (i == 6)
			benchmark = start_waiter(&runners[0], "device=a");
		tests[i] = (i < 4 ? start_holder : start_waiter)(&runners[i % 2],
								 "device=a fraction=1/4");
	}
	for (size_t i = 0; i < 6; i++) {
		for (size_t later = MIN(i + 4, 6); later < COUNT_OF(tests); later++)
			actor_still_waits(tests[later]);
		actor_still_waits(benchmark);
		actor_release(tests[i]);
	}
	assert_int_equal(actor_result(benchmark), 0);
	for (size_t i = 6; i < COUNT_OF(tests); i++)
		actor_still_waits(tests[i]);
	actor_release(benchmark);
	for (size_t i = 6; i < 10; i++)
		assert_int_equal(actor_result(tests[i]), 0);
	actor_still_waits(tests[10]);
}

static void names_are_locks_of_their_own(void **state)
{
	struct actor *holder = start_holder(NULL, "name=a"), *waiter;
	struct gpulock_lock *lock;

	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_int_equal(try_words("name=a wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "the lock a is held by");
	waiter = start_waiter(NULL, "name=a fraction=1/2");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
	setenv("GPULOCK_DEVICES", "not a list", 1);
	assert_int_equal(acquire_words("name=a fraction=1/2 wait=0", &lock), 0);
	assert_int_equal(gpulock_lock_count(lock), 1);
	assert_string_equal(gpulock_lock_id(lock, 0), "a");
	assert_true(gpulock_lock_ordinal(lock, 0) < 0);
	actor_release(waiter);
	gpulock_release(lock);
	assert_int_equal(count_lock_files("@"), 0);
	assert_int_equal(try_words("name=.."), 0);
}

static void waiter_does_not_block_a_card_unfit_for_it(void **state)
{
	setenv("GPULOCK_DEVICES", "small:24G,big:80G", 1);
	start_holder(NULL, "device=big");
	start_waiter(NULL, "mem=40G");
	expect_ids("wait=0", "small");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(requests_get_what_they_name),
		sandbox_test(impossible_requests_fail_at_once),
		sandbox_test(waiter_holds_nothing_and_blocks_only_what_it_could_use),
		sandbox_test(twenty_jobs_start_in_order_and_never_share),
		sandbox_test(shares_add_up_to_one),
		sandbox_test(sharers_go_to_the_least_loaded_card_that_fits),
		sandbox_test(first_line_names_the_latest_sharer),
		sandbox_test(benchmark_runs_alone_between_two_runners_tests),
		sandbox_test(names_are_locks_of_their_own),
		sandbox_test(waiter_does_not_block_a_card_unfit_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
