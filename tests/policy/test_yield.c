// SPDX-License-Identifier: MIT
/* Which filler gives way, to whom, and what filler may take. */
#include "policy/sketch.h"

#define fills(...) holds(__VA_ARGS__, .filler = true)

/* Plans, and returns "y" for each holder that this has leave, and "-" for each other. */
static const char *leavers(void)
{
	static char text[33];

	verdicts();
	memset(text, 0, sizeof(text));
	for (size_t i = 0; i < sketch.holder_count; i++)
		text[i] = sketch.holders[i].yields_to ? 'y' : '-';
	return text;
}

#define assert_plan(expected_leavers, expected_verdicts)                   \
	do {                                                               \
		assert_string_equal(leavers(), expected_leavers);          \
		assert_string_equal(verdicts_so_far(), expected_verdicts); \
	} while (0)

/* Its keeper has just sent TERM. */
static void is_dying(size_t holder)
{
	sketch.holders[holder].ends = sketch.now;
	sketch.holders[holder].gone = sketch.now + 10000;
}

static void the_youngest_go_and_no_more_than_are_needed(void **state)
{
	under_arrival();
	fills('a', .ran = 5);
	fills('b', .ran = 1);
	fills('c', .ran = 9);
	fills('d', .ran = 3);
	assert_plan("----", "");
	waits('x', "abcd", .count = 1);
	assert_plan("-y--", "x:clearing");
	waits('y', "abcd", .count = 2);
	assert_plan("yy-y", "x:clearing y:clearing");
	waits('z', "abcd", .count = 2);
	assert_plan("yy-y", "x:clearing y:clearing z:held");
}

static void a_free_card_comes_before_any_filler(void **state)
{
	under_arrival();
	fills('a');
	fills('b');
	waits('x', "abc", .count = 1);
	assert_plan("--", "x:goes");
	waits('y', "abcd", .count = 2);
	assert_plan("-y", "x:goes y:clearing");
}

static void nothing_goes_unless_that_lets_the_request_start(void **state)
{
	under_arrival();
	holds('a');
	fills('b', .left = 1);
	waits('x', "ab");
	waits('y', "b");
	assert_plan("--", "x:held y:queued");
	waits('z', "b", .duration = 5);
	assert_plan("-y", "x:held y:queued z:clearing");
}

static void nothing_goes_for_one_that_could_not_use_the_card(void **state)
{
	const struct waiting cases[] = {
		{ 'x', "a", .nice = true },    { 'x', "a", .filler = true },
		{ 'x', "a", .stopped = true }, { 'x', "a", .held_up = true },
		{ 'x', "a", .cedes = 1 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		under_arrival();
		fills('a');
		sketch_waiter(cases[i]);
		assert_string_equal(leavers(), "-");
		assert_false(is_starter(waiter_named('x')));
	}
	under_arrival();
	fills('a');
	waits('x', "ab", .count = 1, .cedes = 2);
	assert_plan("y", "x:clearing");
}

static void one_that_is_dying_counts_until_it_overstays(void **state)
{
	under_arrival();
	fills('a', .ran = 9);
	fills('b', .ran = 1);
	waits('x', "ab", .count = 1);
	is_dying(0);
	assert_plan("--", "x:clearing");
	sketch.now += 13000;
	assert_plan("-y", "x:clearing");
}

static void one_whose_keeper_is_asleep_is_an_ordinary_holder(void **state)
{
	under_arrival();
	fills('a', .ran = 9);
	holds('b', .asleep = true);
	waits('x', "ab", .count = 1);
	waits('y', "b");
	assert_plan("y-", "x:clearing y:held");
}

static void the_fewest_sharers_go(void **state)
{
	under_arrival();
	fills('a', HALF, .ran = 9);
	fills('a', QUARTER, .ran = 2);
	fills('a', QUARTER, .ran = 1);
	fills('a', PLAIN);
	waits('x', "a", .weight = PLAIN);
	assert_plan("----", "x:goes");
	waits('y', "a", .weight = HALF);
	assert_plan("y---", "x:goes y:clearing");
	waits('z', "a", .weight = QUARTER);
	assert_plan("y-y-", "x:goes y:clearing z:clearing");

	under_arrival();
	fills('a', PLAIN, .ran = 1);
	fills('a', PLAIN, .ran = 2);
	fills('b', .ran = 9);
	fills('c', HALF);
	holds('c', QUARTER);
	waits('x', "abc", .count = 1);
	assert_plan("--y--", "x:clearing");
	waits('y', "abc", .count = 1);
	assert_plan("yyy--", "x:clearing y:clearing");
}

static void filler_stays_where_there_is_room_beside_it(void **state)
{
	under_arrival();
	fills('a', HALF);
	fills('b', .ran = 1);
	waits('x', "ab", .weight = HALF);
	assert_plan("-y", "x:clearing");
}

static void a_job_on_several_cards_goes_as_one(void **state)
{
	const char *const expected[] = { "y----", "--yy-", "y-yy-" };

	for (unsigned int count = 1; count <= 3; count++) {
		under_arrival();
		fills('a', .ran = 1);
		fills('b', .ran = 2);
		fills('c', .ran = 9, .keeper = 7);
		fills('d', .ran = 9, .keeper = 7);
		fills('e', .keeper = 7, .pid_ns = 5);
		waits('x', "abcd", .count = count);
		assert_string_equal(leavers(), expected[count - 1]);
	}
	under_arrival();
	fills('a', .keeper = 7);
	fills('b', .keeper = 7);
	holds('c');
	fills('d');
	waits('x', "a");
	waits('y', "bd", .count = 1);
	assert_plan("yy--", "x:clearing y:clearing");
}

static void a_job_does_not_go_for_its_own_descendant(void **state)
{
	const struct record *job;

	under_arrival();
	fills('a', .ran = 9);
	fills('b', .pid = 50);
	waits('x', "b", .parent = 50);
	assert_plan("--", "x:held");

	under_arrival();
	fills('a', .ran = 9);
	fills('b', .pid = 50);
	waits('x', "ab", .count = 1, .parent = 50);
	assert_plan("y-", "x:clearing");
	/* That is all that its ancestry is needed for. */
	waiter_named('x')->ancestry = NULL;
	assert_plan("-y", "x:clearing");

	under_arrival();
	job = fills('a');
	fills('a', .in = job);
	waits('x', "a", .token = job);
	assert_plan("-y", "x:clearing");
}

static void filler_passes_all_but_those_it_would_not_give_the_card_to(void **state)
{
	const struct {
		struct waiting first;
		const char *verdicts;
	} cases[] = {
		{ { 'x', .keys = "ab" }, "x:held f:goes" },
		{ { 'x', "ab", .filler = true }, "x:held f:goes" },
		{ { 'x', "ab", .nice = true }, "x:held f:queued" },
		{ { 'x', "b", .held_up = true }, "x:outsiders f:queued" },
		{ { 'x', .keys = "bc" }, "x:goes f:held" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		under_arrival();
		holds('a');
		sketch_waiter(cases[i].first);
		waits('f', "b", .filler = true);
		assert_string_equal(verdicts(), cases[i].verdicts);
	}
}

static void a_cleared_card_is_nobody_elses(void **state)
{
	under_fair(60);
	fills('b');
	waits('x', "ab");
	waits('y', "a", .user = 1);
	waits('f', "a", .filler = true);
	has_used(1, 600);
	is_dying(0);
	assert_plan("-", "x:clearing y:held f:held");
}

static void it_goes_for_one_that_ends_a_deadlock(void **state)
{
	under_arrival();
	holds('a');
	fills('b');
	waits('x', "ab");
	waits('y', "b", .passes = true);
	assert_plan("-y", "x:held y:clearing");
}

static void it_delays_only_the_expected_starts_of_nice_waiters(void **state)
{
	under_arrival();
	holds('a', .left = 30);
	fills('b');
	fills('c', .left = 50);
	fills('d', HALF);
	waits('x', "abe", .duration = 10);
	waits('n', "c", .nice = true);
	waits('m', "d", .weight = HALF, .nice = true);
	waits('f', "e", .filler = true);
	assert_plan("----", "x:held n:held m:goes f:goes");
	gpulock_forecast(&sketch);
	assert_int_equal(waiter_named('x')->start, sketch.now + MINUTES(30));
	assert_int_equal(waiter_named('n')->start, sketch.now + MINUTES(50));
	assert_int_equal(waiter_named('m')->start, sketch.now);
	assert_int_equal(waiter_named('f')->start, sketch.now);
}

static void its_time_is_not_charged(void **state)
{
	under_fair(60);
	fills('a', .user = 1, .ran = 600);
	holds('b', .user = 2, .ran = 1);
	waits('x', "b", .user = 2);
	waits('y', "b", .user = 1);
	assert_string_equal(order(), "yx");
}

static void its_time_is_charged_once_its_keeper_is_asleep(void **state)
{
	under_fair(60);
	holds('a', .user = 1, .ran = 600, .asleep = true);
	holds('b', .user = 2, .ran = 1);
	waits('x', "b", .user = 1);
	waits('y', "b", .user = 2);
	assert_string_equal(order(), "yx");
}

static void for_its_memory_they_go_one_at_a_time(void **state)
{
	for (int variant = 0; variant < 3; variant++) {
		under_arrival();
		fills('a', PLAIN, .ran = 5);
		fills('a', PLAIN, .ran = 2);
		holds('a', PLAIN, .ran = 1);
		fills('b', PLAIN);
		waits('x', "a", .weight = HALF, .held_up = variant != 1, .crowded = variant);
		assert_string_equal(leavers(), "----");
		assert_ptr_equal(gpulock_yielder_for_unseen(&sketch),
				 variant ? &sketch.holders[1] : NULL);
	}
}

static void for_another_directory_they_go_one_at_a_time(void **state)
{
	under_arrival();
	fills('a', .ran = 5);
	fills('b', .ran = 2);
	fills('c', .ran = 9);
	fills('d', HALF, .ran = 1);
	holds('d', HALF);
	fills('e');
	verdicts();
	assert_null(gpulock_yielder_for_unseen(&sketch));
	for (size_t i = 0; i < 4; i++)
		sketch.scopes[i].wanted_elsewhere = true;
	assert_ptr_equal(gpulock_yielder_for_unseen(&sketch), &sketch.holders[1]);
	is_dying(2);
	verdicts();
	assert_null(gpulock_yielder_for_unseen(&sketch));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_youngest_go_and_no_more_than_are_needed),
		cmocka_unit_test(a_free_card_comes_before_any_filler),
		cmocka_unit_test(nothing_goes_unless_that_lets_the_request_start),
		cmocka_unit_test(nothing_goes_for_one_that_could_not_use_the_card),
		cmocka_unit_test(one_that_is_dying_counts_until_it_overstays),
		cmocka_unit_test(one_whose_keeper_is_asleep_is_an_ordinary_holder),
		cmocka_unit_test(the_fewest_sharers_go),
		cmocka_unit_test(filler_stays_where_there_is_room_beside_it),
		cmocka_unit_test(a_job_on_several_cards_goes_as_one),
		cmocka_unit_test(a_job_does_not_go_for_its_own_descendant),
		cmocka_unit_test(filler_passes_all_but_those_it_would_not_give_the_card_to),
		cmocka_unit_test(a_cleared_card_is_nobody_elses),
		cmocka_unit_test(it_goes_for_one_that_ends_a_deadlock),
		cmocka_unit_test(it_delays_only_the_expected_starts_of_nice_waiters),
		cmocka_unit_test(its_time_is_not_charged),
		cmocka_unit_test(its_time_is_charged_once_its_keeper_is_asleep),
		cmocka_unit_test(for_its_memory_they_go_one_at_a_time),
		cmocka_unit_test(for_another_directory_they_go_one_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
