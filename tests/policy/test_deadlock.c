// SPDX-License-Identifier: MIT
/* When waiting in turn would never end. The one who asks is always "s". */
#include "policy/sketch.h"

static bool deadlocked(void)
{
	verdicts();
	return gpulock_is_deadlocked(&sketch, waiter_named('s'));
}

/* Process 10 holds a, with 11 as its keeper, and an earlier waiter needs both a and b. */
static const struct record *one_holds_half_of_what_another_wants(void)
{
	const struct record *job;

	under_arrival();
	job = holds('a', .pid = 10, .keeper = 11);
	waits('x', "ab");
	return job;
}

static void any_part_of_the_holders_job_closes_the_circle(void **state)
{
	static const struct waiting parts[] = {
		{ 's', "b", .pid = 10 },
		{ 's', "b", .pid = 11 },
		{ 's', "b", .parent = 10 },
		{ 's', "b", .parent = 11 },
	};

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		one_holds_half_of_what_another_wants();
		sketch_waiter(parts[i]);
		assert_true(deadlocked());
	}
}

static void so_does_its_token_in_another_container(void **state)
{
	const struct record *job = one_holds_half_of_what_another_wants();

	waits('s', "b", .token = job, .pid_ns = 7);
	assert_true(deadlocked());
}

static void but_not_another_thread_that_is_independent(void **state)
{
	one_holds_half_of_what_another_wants();
	sketch.holders->independent = true;
	waits('s', "b", .pid = 10);
	assert_false(deadlocked());
}

static void a_stranger_waits_its_turn(void **state)
{
	one_holds_half_of_what_another_wants();
	waits('s', "b", .parent = 12, .token = holds('c'));
	assert_false(deadlocked());
}

static void the_same_pid_in_another_container_is_a_stranger(void **state)
{
	one_holds_half_of_what_another_wants();
	waits('s', "b", .pid = 10, .pid_ns = 7);
	assert_false(deadlocked());
}

static void there_is_no_circle_if_the_earlier_one_can_use_another_card(void **state)
{
	under_arrival();
	holds('a', .pid = 10);
	holds('c');
	waits('x', "abc", .count = 2);
	waits('s', "b", .pid = 10);
	assert_false(deadlocked());
}

static void or_fits_beside_the_holder(void **state)
{
	for (uint32_t weight = HALF; weight <= HALF + 1; weight++) {
		under_arrival();
		holds('a', .pid = 10, .weight = HALF);
		holds('a', .weight = HALF);
		waits('x', "ab", .weight = weight);
		waits('s', "b", .pid = 10);
		assert_int_equal(deadlocked(), weight > HALF);
	}
}

static void or_is_stopped(void **state)
{
	one_holds_half_of_what_another_wants();
	waits('s', "b", .pid = 10);
	waiter_named('x')->stopped = true;
	assert_false(deadlocked());
}

/* x waits for a, whose job waits as y for the name that s holds, and s is behind x. */
static bool deadlocked_through(struct waiting y)
{
	under_arrival();
	holds('a', .pid = 10);
	holds('N', .pid = 20);
	waits('x', "ab");
	sketch_waiter(y);
	waits('s', "b", .pid = 20);
	return deadlocked();
}

static void a_circle_may_pass_through_other_jobs(void **state)
{
	assert_true(deadlocked_through((struct waiting){ 'y', "N", .parent = 10 }));
	assert_false(deadlocked_through((struct waiting){ 'y', "N", .parent = 12 }));
	assert_false(deadlocked_through((struct waiting){ 'y', "M", .parent = 10 }));
}

static void one_that_cannot_be_seen_into_may_be_part_of_any_job(void **state)
{
	assert_true(deadlocked_through((struct waiting){ 'y', "N", .pid_ns = 7 }));
	assert_true(deadlocked_through((struct waiting){ 'y', "N", .ancestry_unknown = true }));
}

static void a_job_waits_for_those_nested_in_it(void **state)
{
	under_arrival();
	holds('a', .pid = 20, .in = holds('a', .pid = 10));
	waits('x', "ab");
	waits('s', "b", .pid = 20);
	assert_true(deadlocked());
}

static void even_after_it_has_left_itself(void **state)
{
	under_arrival();
	holds('a', .pid = 20, .in = holds('a'));
	sketch.holders[0].pid = sketch.holders[0].keeper = 0;
	waits('x', "ab");
	waits('s', "b", .pid = 20);
	assert_true(deadlocked());
}

static void one_who_is_only_behind_the_circle_of_others_does_not_pass(void **state)
{
	one_holds_half_of_what_another_wants();
	holds('c', .pid = 21, .in = holds('c', .pid = 20));
	waits('y', "b", .pid = 10);
	waits('s', "b", .pid = 21);
	waits('z', "d");
	assert_false(deadlocked());
}

static void one_who_waits_for_outsiders_may_be_waiting_for_anyone(void **state)
{
	under_arrival();
	holds('c');
	waits('x', "b", .held_up = true);
	waits('s', "b");
	assert_true(deadlocked());
}

static void where_too_little_is_known_it_passes(void **state)
{
	one_holds_half_of_what_another_wants();
	waits('s', "b");
	assert_false(deadlocked());
	assert_true(gpulock_is_deadlocked(&sketch, NULL));
	sketch.partial = true;
	assert_true(deadlocked());

	one_holds_half_of_what_another_wants();
	waits('s', "b", .ancestry_unknown = true);
	assert_true(deadlocked());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_part_of_the_holders_job_closes_the_circle),
		cmocka_unit_test(so_does_its_token_in_another_container),
		cmocka_unit_test(but_not_another_thread_that_is_independent),
		cmocka_unit_test(a_stranger_waits_its_turn),
		cmocka_unit_test(the_same_pid_in_another_container_is_a_stranger),
		cmocka_unit_test(there_is_no_circle_if_the_earlier_one_can_use_another_card),
		cmocka_unit_test(or_fits_beside_the_holder),
		cmocka_unit_test(or_is_stopped),
		cmocka_unit_test(a_circle_may_pass_through_other_jobs),
		cmocka_unit_test(one_that_cannot_be_seen_into_may_be_part_of_any_job),
		cmocka_unit_test(a_job_waits_for_those_nested_in_it),
		cmocka_unit_test(even_after_it_has_left_itself),
		cmocka_unit_test(one_who_is_only_behind_the_circle_of_others_does_not_pass),
		cmocka_unit_test(one_who_waits_for_outsiders_may_be_waiting_for_anyone),
		cmocka_unit_test(where_too_little_is_known_it_passes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
