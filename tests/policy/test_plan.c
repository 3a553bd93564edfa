// SPDX-License-Identifier: MIT
/* Who may start now, and when the others should. */
#include "policy/sketch.h"

#define assert_plan(expected) assert_string_equal(verdicts(), expected)

static struct viewpoint seen_by(char name, bool impatient)
{
	struct viewpoint viewpoint = { .impatient = impatient };

	order();
	viewpoint.self = waiter_named(name);
	gpulock_plan(&sketch, &viewpoint);
	return viewpoint;
}

static int64_t longest_duration(char name)
{
	struct viewpoint viewpoint = seen_by(name, false);

	return gpulock_longest_duration(&viewpoint);
}

/* Each waiter's start in the order of service, with "?" for never. */
static const char *forecast(void)
{
	static char text[256];

	verdicts();
	gpulock_forecast(&sketch);
	text[0] = '\0';
	for (size_t i = 0; i < sketch.waiter_count; i++) {
		int64_t start = sketch.waiters[i].start;

		gpulock_text_append(text, sizeof(text), start == NEVER ? " ?" : " %d",
				    (int)((start - sketch.now) / MINUTES(1)));
	}
	return text + 1;
}

static void a_blocked_waiter_keeps_every_card_that_it_could_use(void **state)
{
	under_arrival();
	holds('a');
	holds('b');
	waits('w', "abc", .count = 2);
	waits('x', "c");
	waits('y', "a");
	waits('z', "cd", .count = 1);
	assert_plan("w:held x:queued y:held z:goes");
	assert_true(waiter_named('w')->at_front);
	assert_false(waiter_named('x')->at_front);
}

static void starters_that_could_take_the_same_card_choose_in_turn(void **state)
{
	under_arrival();
	waits('w', "ab", .count = 1);
	waits('x', "ab", .count = 1);
	waits('y', "ab", .count = 1);
	waits('z', "c");
	assert_plan("w:goes x:follows y:held z:goes");
	assert_ptr_equal(seen_by('x', false).openings[1].blocker, waiter_named('w'));
}

static void shares_start_while_they_fit(void **state)
{
	under_arrival();
	holds('a', .weight = QUARTER);
	waits('w', "a", .weight = HALF);
	waits('x', "a", .weight = QUARTER);
	waits('y', "a", .weight = QUARTER);
	waits('z', "a", .weight = PLAIN);
	assert_plan("w:goes x:follows y:held z:queued");
}

static void the_stopped_and_the_disabled_hold_up_nobody(void **state)
{
	under_arrival();
	waits('x', "a", .stopped = true);
	waits('y', "ab");
	waits('z', "a");
	disable('b');
	assert_plan("x:stopped z:goes y:disabled");
	assert_string_equal(forecast(), "? 0 ?");
}

static void backfill_must_be_gone_by_the_planned_start(void **state)
{
	under_arrival();
	holds('a', .left = 90);
	waits('w', "ab");
	waits('x', "b");
	waits('y', "b", .duration = 91);
	waits('z', "b", .duration = 90);
	assert_plan("w:held x:queued y:queued z:goes");
}

static void a_holder_with_no_limit_or_past_it_is_planned_for_ten_minutes(void **state)
{
	for (int left = -1; left <= 0; left++) {
		under_arrival();
		holds('a', .left = left);
		waits('x', "ab");
		waits('y', "b", .duration = 11);
		waits('z', "b", .duration = 10);
		assert_plan("x:held y:queued z:goes");
	}
}

static void a_start_is_planned_on_the_cards_that_are_free_first(void **state)
{
	under_arrival();
	holds('a', .left = 90);
	holds('b', .left = 30);
	holds('c', .left = 60);
	waits('x', "abcd", .count = 3);
	waits('y', "d");
	assert_int_equal(longest_duration('y'), MINUTES(60));
}

static void a_share_is_planned_for_when_enough_have_left(void **state)
{
	under_arrival();
	holds('a', .weight = QUARTER, .left = 20);
	holds('a', .weight = QUARTER, .left = 90);
	holds('a', .weight = QUARTER, .left = 40);
	waits('x', "a", .weight = 3 * QUARTER);
	waits('y', "a", .weight = QUARTER, .duration = 41);
	waits('z', "a", .weight = QUARTER, .duration = 40);
	assert_plan("x:held y:queued z:goes");
}

static void the_plan_counts_those_who_are_about_to_start(void **state)
{
	under_arrival();
	waits('x', "a", .duration = 45);
	waits('y', "ab");
	waits('z', "b");
	assert_int_equal(longest_duration('z'), MINUTES(45));
}

static void and_those_who_wait_before(void **state)
{
	under_arrival();
	holds('a', .left = 20);
	waits('x', "a", .duration = 30);
	waits('y', "ab");
	waits('z', "b");
	assert_int_equal(longest_duration('z'), MINUTES(50));
}

static void jobs_with_no_limit_add_ten_minutes_in_all(void **state)
{
	under_arrival();
	holds('a');
	waits('w', "a");
	waits('x', "a");
	waits('y', "ab");
	waits('z', "b");
	assert_int_equal(longest_duration('z'), MINUTES(10));
}

static void backfill_does_not_widen_the_window_for_more(void **state)
{
	under_arrival();
	holds('a', .left = 30);
	waits('x', "abc");
	waits('y', "b", .duration = 30);
	waits('z', "c");
	assert_plan("x:held y:goes z:queued");
	assert_int_equal(longest_duration('z'), MINUTES(30));
}

static void the_longest_duration_is_one_that_enough_cards_allow(void **state)
{
	static const int expected[] = { 50, 50, 20, 0 };

	for (unsigned int count = 1; count <= 4; count++) {
		under_arrival();
		holds('a', .left = 20);
		holds('c', .left = 50);
		waits('x', "ab");
		waits('y', "cd");
		waits('z', "abde", .count = count, .duration = 30);
		assert_int_equal(longest_duration('z'), MINUTES(expected[count - 1]));
	}
}

static void nice_goes_only_where_nobody_else_waits_and_never_backfills(void **state)
{
	for (int fair = 0; fair < 2; fair++) {
		fair ? under_fair(60) : under_arrival();
		holds('a', .left = 90);
		waits('m', "b", .nice = true, .duration = 1);
		waits('n', "c", .nice = true);
		waits('x', "ab");
		assert_plan("x:held m:queued n:goes");
		assert_int_equal(longest_duration('m'), 0);
	}
}

static void under_fair_whatever_fits_passes_until_the_patience_is_over(void **state)
{
	for (int at_front = 59; at_front <= 60; at_front++) {
		under_fair(60);
		holds('a');
		waits('x', "abcd", .user = 1, .at_front = at_front);
		waits('y', "b", .user = 2, .duration = 60);
		waits('z', "c", .user = 2, .duration = 61);
		waits('w', "d", .user = 3);
		has_used(2, 1000);
		has_used(3, 2000);
		assert_plan(at_front < 60 ? "x:held y:goes z:goes w:goes"
					  : "x:held y:goes z:queued w:queued");
	}
}

static void one_held_up_by_outsiders_is_planned_like_a_holder_with_no_limit(void **state)
{
	under_arrival();
	waits('x', "a", .held_up = true);
	waits('y', "a", .duration = 11);
	waits('z', "a", .duration = 10);
	assert_plan("x:outsiders y:queued z:goes");
}

static void a_waiter_keeps_only_what_it_does_not_cede(void **state)
{
	under_arrival();
	holds('b');
	waits('x', "ab", .count = 1, .cedes = 1);
	waits('y', "a");
	waits('z', "b");
	assert_plan("x:held y:goes z:held");
	under_arrival();
	waits('x', "ab", .cedes = 3);
	waits('y', "b");
	assert_plan("y:goes x:outsiders");
}

static void the_impatient_take_a_starter_for_blocked_unless_it_waits_for_the_driver(void **state)
{
	for (int looking = 0; looking < 2; looking++) {
		under_arrival();
		waits('x', "a", .looking = looking);
		waits('y', "a", .duration = 10);
		waits('z', "b");
		seen_by('y', true);
		assert_string_equal(verdicts_so_far(),
				    looking ? "x:goes y:held z:goes" : "x:outsiders y:goes z:goes");
	}
}

static void the_impatient_keep_nothing_for_a_starter_that_came_later(void **state)
{
	for (int held_up = 0; held_up < 2; held_up++) {
		under_fair(60);
		waits('x', "a", .user = 1, .waited = 90, .at_front = 70);
		waits('y', "a", .user = 2, .waited = 90, .at_front = 70, .held_up = held_up);
		has_used(1, 1000);
		assert_non_null(seen_by('x', false).openings[0].blocker);
		assert_int_equal(!seen_by('x', true).openings[0].blocker, !held_up);
	}
}

static void a_job_whose_time_is_just_up_opens_no_window(void **state)
{
	under_arrival();
	holds('a', .left = 1);
	waits('x', "ab");
	waits('y', "b", .duration = 5);
	sketch.holders->gone = sketch.now - 1;
	assert_string_equal(verdicts(), "x:held y:queued");
}

static void a_waiter_is_told_the_longest_of_its_queues(void **state)
{
	under_arrival();
	holds('a');
	waits('v', "a");
	waits('w', "b");
	waits('x', "b");
	waits('y', "ab");
	waits('z', "b");
	assert_int_equal(seen_by('y', false).ahead, 2);
}

static void the_forecast_adds_up_limits_as_far_as_a_job_with_none(void **state)
{
	under_arrival();
	holds('a', .left = 20);
	waits('v', "a", .duration = 30);
	waits('w', "a");
	waits('x', "a", .duration = 5);
	waits('y', "a", .weight = HALF);
	waits('z', "b");
	assert_string_equal(forecast(), "20 50 ? ? 0");
}

static void the_forecast_lets_shares_overlap(void **state)
{
	under_arrival();
	holds('a', .left = 10);
	waits('w', "a", .weight = HALF, .duration = 30);
	waits('x', "a", .weight = HALF, .duration = 20);
	waits('y', "a", .weight = HALF, .duration = 5);
	waits('z', "a");
	assert_string_equal(forecast(), "10 10 30 40");
}

static void the_forecast_has_backfill_start_now(void **state)
{
	under_arrival();
	holds('a', .left = 60);
	waits('x', "ab", .duration = 10);
	waits('y', "b", .duration = 100);
	waits('z', "b", .duration = 10);
	assert_string_equal(forecast(), "60 70 0");
}

static void the_forecast_has_nice_wait_for_one_that_keeps_no_cards(void **state)
{
	under_fair(60);
	holds('a', .left = 20);
	holds('b', .left = 30);
	waits('n', "c", .nice = true);
	waits('x', "abc", .count = 2, .duration = 5);
	assert_string_equal(forecast(), "20 25");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_blocked_waiter_keeps_every_card_that_it_could_use),
		cmocka_unit_test(starters_that_could_take_the_same_card_choose_in_turn),
		cmocka_unit_test(shares_start_while_they_fit),
		cmocka_unit_test(the_stopped_and_the_disabled_hold_up_nobody),
		cmocka_unit_test(backfill_must_be_gone_by_the_planned_start),
		cmocka_unit_test(a_holder_with_no_limit_or_past_it_is_planned_for_ten_minutes),
		cmocka_unit_test(a_start_is_planned_on_the_cards_that_are_free_first),
		cmocka_unit_test(a_share_is_planned_for_when_enough_have_left),
		cmocka_unit_test(the_plan_counts_those_who_are_about_to_start),
		cmocka_unit_test(and_those_who_wait_before),
		cmocka_unit_test(jobs_with_no_limit_add_ten_minutes_in_all),
		cmocka_unit_test(backfill_does_not_widen_the_window_for_more),
		cmocka_unit_test(the_longest_duration_is_one_that_enough_cards_allow),
		cmocka_unit_test(nice_goes_only_where_nobody_else_waits_and_never_backfills),
		cmocka_unit_test(under_fair_whatever_fits_passes_until_the_patience_is_over),
		cmocka_unit_test(a_waiter_keeps_only_what_it_does_not_cede),
		cmocka_unit_test(one_held_up_by_outsiders_is_planned_like_a_holder_with_no_limit),
		cmocka_unit_test(
			the_impatient_take_a_starter_for_blocked_unless_it_waits_for_the_driver),
		cmocka_unit_test(the_impatient_keep_nothing_for_a_starter_that_came_later),
		cmocka_unit_test(a_job_whose_time_is_just_up_opens_no_window),
		cmocka_unit_test(a_waiter_is_told_the_longest_of_its_queues),
		cmocka_unit_test(the_forecast_adds_up_limits_as_far_as_a_job_with_none),
		cmocka_unit_test(the_forecast_lets_shares_overlap),
		cmocka_unit_test(the_forecast_has_backfill_start_now),
		cmocka_unit_test(the_forecast_has_nice_wait_for_one_that_keeps_no_cards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
