// SPDX-License-Identifier: MIT
/* How far a limit may be moved. */
#include "policy/sketch.h"

#define JOB 77

/* The waiter in the way of ten more hours, if any, and the minutes that are possible. */
static void assert_extension(int queued_ago, char name, int minutes)
{
	struct extension job = { JOB, 0, sketch.now - MINUTES(queued_ago), MINUTES(600) };
	const struct waiter *delayed;

	order();
	delayed = gpulock_extension_judge(&sketch, &job);
	assert_ptr_equal(delayed, name ? waiter_named(name) : NULL);
	assert_int_equal(job.more, MINUTES(minutes));
}

static void backfill_may_fill_its_window_and_no_more(void **state)
{
	under_arrival();
	holds('a', .left = 120);
	holds('b', .keeper = JOB, .ran = 5, .left = 20);
	holds('c', .keeper = JOB, .pid_ns = 9, .left = 1);
	waits('x', "ab", .waited = 30);
	assert_extension(5, 'x', 100);
}

static void a_job_that_started_in_turn_delays_whoever_came_later(void **state)
{
	under_arrival();
	holds('b', .keeper = JOB, .ran = 5, .left = 20);
	waits('x', "b", .waited = 10);
	assert_extension(11, 0, 600);
}

static void a_holder_with_no_limit_counts_as_it_does_for_backfill(void **state)
{
	under_arrival();
	holds('a');
	holds('b', .keeper = JOB, .ran = 5, .left = 3);
	waits('x', "ab", .waited = 30);
	assert_extension(5, 'x', 7);
}

static void a_waiter_that_will_take_other_cards_is_not_delayed(void **state)
{
	under_arrival();
	holds('a', .left = 60);
	holds('c', .left = 60);
	holds('b', .keeper = JOB, .ran = 5, .left = 20);
	waits('x', "abc", 2, .waited = 30);
	assert_extension(5, 0, 600);
}

static void the_second_waiter_that_it_passed_counts_too(void **state)
{
	under_arrival();
	holds('a', .left = 60);
	holds('b', .keeper = JOB, .ran = 5, .left = 20);
	waits('x', "a", .waited = 40, .duration = 30);
	waits('y', "ab", .waited = 30);
	assert_extension(5, 'y', 70);
}

static void nice_waiters_and_those_for_other_cards_were_not_passed(void **state)
{
	under_arrival();
	holds('a', .left = 10);
	holds('b', .keeper = JOB, .ran = 5, .left = 20);
	waits('x', "ab", .waited = 1, .duration = 5);
	waits('y', "b", .waited = 30, .nice = true);
	waits('z', "a", .waited = 30);
	assert_extension(5, 0, 600);
}

static void under_fair_it_passed_only_a_waiter_whose_patience_had_run_out(void **state)
{
	static const int at_front[] = { 0, 12, 16 };

	for (size_t i = 0; i < COUNT_OF(at_front); i++) {
		under_fair(10);
		holds('a', .left = 120);
		holds('b', .keeper = JOB, .ran = 5, .left = 20);
		waits('x', "ab", .waited = 30, .at_front = at_front[i]);
		assert_extension(5, i == 2 ? 'x' : 0, i == 2 ? 100 : 600);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(backfill_may_fill_its_window_and_no_more),
		cmocka_unit_test(a_job_that_started_in_turn_delays_whoever_came_later),
		cmocka_unit_test(a_holder_with_no_limit_counts_as_it_does_for_backfill),
		cmocka_unit_test(a_waiter_that_will_take_other_cards_is_not_delayed),
		cmocka_unit_test(the_second_waiter_that_it_passed_counts_too),
		cmocka_unit_test(nice_waiters_and_those_for_other_cards_were_not_passed),
		cmocka_unit_test(under_fair_it_passed_only_a_waiter_whose_patience_had_run_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
