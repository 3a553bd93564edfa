// SPDX-License-Identifier: MIT
/* Who comes first. */
#include "policy/sketch.h"

#define assert_order(expected) assert_string_equal(order(), expected)

static void arrival_counts_no_use_size_or_limit(void **state)
{
	under_arrival();
	holds('a', .user = 1, .ran = 600);
	waits('x', "ab", .user = 1);
	waits('y', "a", .user = 2, .duration = 1);
	waits('z', "A", .user = 3);
	has_used(1, 1000);
	assert_order("xyz");
}

static void nice_is_last_and_in_order_of_arrival_under_either_policy(void **state)
{
	for (int fair = 0; fair < 2; fair++) {
		fair ? under_fair(60) : under_arrival();
		waits('m', "a", .user = 1, .nice = true, .waited = 100000);
		waits('n', "a", .user = 2, .nice = true);
		waits('x', "a", .user = 1);
		has_used(1, 1000);
		assert_order("xmn");
	}
}

static void the_user_who_has_used_least_is_first_and_ties_go_by_arrival(void **state)
{
	under_fair(60);
	waits('w', "a", .user = 1);
	waits('x', "a", .user = 2);
	waits('y', "a", .user = 1);
	waits('z', "a", .user = 2);
	has_used(1, 101);
	has_used(2, 100);
	assert_order("xzwy");
}

static void running_jobs_count_by_their_share_of_a_device(void **state)
{
	under_fair(60);
	holds('a', .user = 1, .ran = 100);
	holds('b', .user = 2, .ran = 100, .weight = HALF);
	holds('c', .user = 3, .ran = 100, .weight = PLAIN);
	waits('w', "a", .user = 1);
	waits('x', "a", .user = 4);
	waits('y', "a", .user = 2);
	waits('z', "a", .user = 3);
	has_used(4, 75);
	assert_order("zyxw");
}

static void names_and_nested_locks_are_no_use(void **state)
{
	under_fair(60);
	holds('A', .user = 1, .ran = 100);
	holds('a', .user = 1, .ran = 100, .in = holds('a', .user = 3));
	waits('x', "a", .user = 1);
	waits('y', "a", .user = 2);
	assert_order("xy");
}

static void a_request_counts_as_its_size_times_its_limit_or_the_patience(void **state)
{
	under_fair(60);
	waits('v', "a", .duration = 61);
	waits('w', "a");
	waits('x', "abc", .count = 2, .duration = 29);
	waits('y', "a", .weight = HALF, .duration = 114);
	waits('z', "a", .weight = PLAIN, .duration = 1000);
	assert_order("zyxwv");
}

static void names_and_nested_requests_keep_the_order_of_arrival(void **state)
{
	const struct record *job;

	under_fair(60);
	job = holds('a');
	waits('w', "A", .user = 1);
	waits('x', "A", .user = 2);
	waits('y', "a", .user = 1, .token = job);
	waits('z', "a", .user = 2, .token = job);
	has_used(1, 1000);
	assert_order("wxyz");
}

static void the_oldest_is_overdue_after_sixty_times_the_patience(void **state)
{
	const struct policy fair = { true, MINUTES(10), 0 }, arrival = { false, MINUTES(10), 0 };

	assert_false(gpulock_is_overdue(&fair, MINUTES(600) - 1));
	assert_true(gpulock_is_overdue(&fair, MINUTES(600)));
	assert_false(gpulock_is_overdue(&arrival, MINUTES(600)));
}

static void and_then_its_use_no_longer_counts(void **state)
{
	under_fair(10);
	waits('w', "a", .user = 1, .overdue = true, .duration = 500);
	waits('x', "a", .user = 1, .overdue = true);
	waits('y', "a", .user = 1, .waited = 100000);
	waits('z', "a", .user = 2);
	has_used(1, 1000);
	assert_order("wxzy");
	assert_true(waiter_named('x')->keeps);
	assert_false(waiter_named('y')->keeps);
}

static void only_a_restored_row_that_came_earlier_can_have_been_overtaken(void **state)
{
	const struct row own = { .flags = 200 << ROW_MS_SHIFT, .since = 10 };
	struct row other = { .flags = 199 << ROW_MS_SHIFT, .since = 10 };

	assert_false(gpulock_has_overtaken(&own, 0, &other, 1));
	other.flags |= ROW_RESTORED;
	assert_true(gpulock_has_overtaken(&own, 0, &other, 1));
	assert_false(gpulock_has_overtaken(&own, 2, &other, 1));
	other.flags += 1 << ROW_MS_SHIFT;
	assert_false(gpulock_has_overtaken(&own, 0, &other, 1));
}

static void cards_are_kept_after_the_patience_at_the_front(void **state)
{
	under_fair(60);
	waits('x', "a", .waited = 1000);
	waits('y', "b", .waited = 1000, .at_front = 59);
	waits('z', "c", .waited = 1000, .at_front = 60);
	order();
	assert_false(waiter_named('x')->keeps);
	assert_false(waiter_named('y')->keeps);
	assert_true(waiter_named('z')->keeps);
}

static void a_job_that_keeps_cards_goes_before_smaller_ones(void **state)
{
	for (int at_front = 59; at_front <= 60; at_front++) {
		under_fair(60);
		waits('x', "abc", .count = 1, .user = 2);
		waits('y', "abc", .count = 2, .user = 2);
		waits('K', "abc", .user = 1, .at_front = at_front);
		waits('z', "abc", .count = 1, .user = 2);
		has_used(1, 1000);
		assert_order(at_front < 60 ? "xzyK" : "Kxzy");
	}
}

static void but_not_before_one_as_large_whose_user_has_used_less(void **state)
{
	for (int stopped = 0; stopped < 2; stopped++) {
		under_fair(60);
		waits('K', "ab", .user = 1, .at_front = 60);
		waits('x', "a", .user = 2);
		waits('L', "ab", .user = 2, .stopped = stopped);
		has_used(1, 1000);
		assert_order(stopped ? "KxL" : "xLK");
	}
}

static void nor_before_a_smaller_one_that_is_overdue(void **state)
{
	under_fair(1);
	waits('x', "a", .user = 2, .overdue = true);
	waits('K', "ab", .user = 1, .at_front = 1);
	waits('y', "a", .user = 2);
	assert_order("xKy");
}

static void of_two_that_keep_cards_the_one_that_has_used_less_is_first(void **state)
{
	under_fair(60);
	waits('K', "abc", .user = 1, .at_front = 60);
	waits('L', "ab", .user = 2, .at_front = 60);
	waits('x', "a", .user = 3);
	has_used(1, 2000);
	has_used(2, 1000);
	assert_order("LKx");
}

/* qsort() may ask either way round. */
static void the_comparison_is_a_strict_order(void **state)
{
	under_fair(60);
	waits('o', "a", .user = 3, .overdue = true);
	waits('K', "abc", .user = 1, .at_front = 60);
	waits('L', "ab", .user = 2, .at_front = 60);
	waits('x', "a", .user = 3);
	waits('y', "a", .user = 3);
	waits('z', "a", .user = 1);
	waits('n', "a", .nice = true);
	has_used(1, 1000);
	assert_order("oLKxyzn");
	for (size_t i = 0; i < sketch.waiter_count; i++)
		for (size_t j = 0; j < sketch.waiter_count; j++)
			assert_int_equal(
				gpulock_compare_waiters(&sketch.waiters[i], &sketch.waiters[j]),
				(i > j) - (i < j));
}

static void disabled_devices_are_left_out_of_a_request(void **state)
{
	under_arrival();
	waits('w', "abc");
	waits('x', "abc", .count = 2);
	waits('y', "abc", .all = true);
	waits('z', "abc", .force = true);
	disable('a');
	assert_order("xyzw");
	assert_int_equal(waiter_named('w')->want_count, 0);
	assert_int_equal(waiter_named('y')->needed, 2);
	assert_int_equal(waiter_named('z')->want_count, 3);
	assert_int_equal(waiter_named('x')->want_count, 2);
	for_each_want (want, &sketch, waiter_named('x'))
		assert_false(sketch.scopes[want->scope].disabled);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arrival_counts_no_use_size_or_limit),
		cmocka_unit_test(nice_is_last_and_in_order_of_arrival_under_either_policy),
		cmocka_unit_test(the_user_who_has_used_least_is_first_and_ties_go_by_arrival),
		cmocka_unit_test(running_jobs_count_by_their_share_of_a_device),
		cmocka_unit_test(names_and_nested_locks_are_no_use),
		cmocka_unit_test(a_request_counts_as_its_size_times_its_limit_or_the_patience),
		cmocka_unit_test(names_and_nested_requests_keep_the_order_of_arrival),
		cmocka_unit_test(the_oldest_is_overdue_after_sixty_times_the_patience),
		cmocka_unit_test(and_then_its_use_no_longer_counts),
		cmocka_unit_test(only_a_restored_row_that_came_earlier_can_have_been_overtaken),
		cmocka_unit_test(cards_are_kept_after_the_patience_at_the_front),
		cmocka_unit_test(a_job_that_keeps_cards_goes_before_smaller_ones),
		cmocka_unit_test(but_not_before_one_as_large_whose_user_has_used_less),
		cmocka_unit_test(nor_before_a_smaller_one_that_is_overdue),
		cmocka_unit_test(of_two_that_keep_cards_the_one_that_has_used_less_is_first),
		cmocka_unit_test(the_comparison_is_a_strict_order),
		cmocka_unit_test(disabled_devices_are_left_out_of_a_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
