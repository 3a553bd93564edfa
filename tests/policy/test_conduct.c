// SPDX-License-Identifier: MIT
/* The rules for strays, budgets and idle holders. The job holds card 0, and not card 1. */
#include "policy/conduct.h"
#include "support/sandbox.h"

#define GIB (INT64_C(1) << 30)
#define FREE INT64_MAX

static struct conduct conduct;
static struct job_sample sample;
static struct ruling ruling;
static struct card_sample *const own = &sample.cards[0];

static int start(void **state)
{
	(void)state;
	conduct = (struct conduct){ .time = 1000 };
	sample = (struct job_sample){ .time = 1000, .certain = true, .card_count = 2 };
	*own = (struct card_sample){ .listed = true, .held = true, .total = 24 * GIB };
	sample.cards[1].listed = true;
	return 0;
}

static const struct ruling *after(int64_t time)
{
	sample.time += time;
	gpulock_conduct_judge(&conduct, &sample, &ruling);
	return &ruling;
}

static enum response to_visit(struct visit visit)
{
	sample.visits[0] = visit;
	sample.visit_count = 1;
	return after(1000)->visits[0];
}

#define VISIT(...) to_visit((struct visit){ .device = 1, __VA_ARGS__ })

static void a_stray_is_ended_only_if_the_card_was_taken_first(void **state)
{
	(void)state;
	assert_int_equal(VISIT(.pid = 1, .born = 1100, .taken = 1050), RESPONSE_END);
	assert_int_equal(VISIT(.pid = 2, .born = 1100, .taken = 2000), RESPONSE_END);
	assert_int_equal(VISIT(.pid = 3, .born = 1100, .taken = 3001), RESPONSE_TELL);
	assert_int_equal(VISIT(.pid = 4, .taken = FREE), RESPONSE_TELL);
	assert_int_equal(VISIT(.pid = 5, .locked = true), RESPONSE_NONE);
	sample.certain = false;
	assert_int_equal(VISIT(.pid = 6), RESPONSE_TELL);
}

static void a_visit_is_judged_once(void **state)
{
	(void)state;
	assert_int_equal(VISIT(.pid = 1, .taken = FREE), RESPONSE_TELL);
	assert_int_equal(VISIT(.pid = 1), RESPONSE_NONE);
	sample.visit_count = 0;
	sample.cards[1].listed = false;
	after(1000);
	sample.cards[1].listed = true;
	assert_int_equal(VISIT(.pid = 1), RESPONSE_NONE);
	assert_int_equal(VISIT(.pid = 1, .start = 7), RESPONSE_END);
	assert_int_equal(to_visit((struct visit){ .pid = 1, .start = 7 }), RESPONSE_END);
	assert_int_equal(conduct.visit_count, 1);
}

static void what_was_out_of_sight_is_no_evidence(void **state)
{
	(void)state;
	sample.cards[1].listed = false;
	after(1000);
	sample.cards[1].listed = true;
	assert_int_equal(VISIT(.pid = 1, .born = 1100, .taken = 1500), RESPONSE_TELL);

	for (sample.visit_count = 0; sample.visit_count < MAX_VISITS; sample.visit_count++)
		sample.visits[sample.visit_count] =
			(struct visit){ .pid = 10 + (pid_t)sample.visit_count, .device = 1 };
	after(1000);
	sample.cards[1].listed = false;
	assert_int_equal(to_visit((struct visit){ .pid = 2 }), RESPONSE_NONE);
	sample.cards[1].listed = true;
	assert_int_equal(VISIT(.pid = 3, .born = 1100, .taken = 3500), RESPONSE_TELL);
}

static enum response to_memory(int64_t memory)
{
	own->memory = memory;
	return after(1000)->memory;
}

static void a_job_over_its_budget_is_told_once(void **state)
{
	(void)state;
	own->processes = 1;
	assert_int_equal(to_memory(20 * GIB), RESPONSE_NONE);
	own->budget = 4 * GIB;
	assert_int_equal(to_memory(-1), RESPONSE_NONE);
	assert_int_equal(to_memory(5 * GIB), RESPONSE_NONE);
	own->processes = 3;
	assert_int_equal(to_memory(6 * GIB), RESPONSE_NONE);
	assert_int_equal(to_memory(25 * GIB), RESPONSE_TELL);
	assert_int_equal(to_memory(25 * GIB), RESPONSE_NONE);
}

static void it_is_ended_for_promised_memory_or_under_a_cap(void **state)
{
	(void)state;
	own->budget = 4 * GIB;
	own->promised = 8 * GIB;
	assert_int_equal(to_memory(16 * GIB), RESPONSE_TELL);
	assert_int_equal(to_memory(16 * GIB + 1), RESPONSE_END);
	sample.cap = true;
	sample.cards[1] = (struct card_sample){ .held = true, .budget = GIB, .memory = 3 * GIB };
	assert_int_equal(to_memory(0), RESPONSE_END);
	assert_int_equal(ruling.device, 1);
	sample.certain = false;
	assert_int_equal(to_memory(20 * GIB), RESPONSE_NONE);
}

static void idleness_needs_every_card_a_limit_and_a_waiter(void **state)
{
	(void)state;
	sample.wanted = true;
	assert_false(after(1000)->idleness);
	sample.max_idle = 5000;
	assert_false(after(4999)->idleness);
	assert_int_equal(after(1)->idleness, RESPONSE_END);
	sample.wanted = false;
	assert_false(after(1)->idleness);
	sample.wanted = true;
	sample.certain = false;
	assert_false(after(1)->idleness);
	sample.certain = true;
	sample.cards[1] = (struct card_sample){ .held = true, .load = 1 };
	assert_false(after(1)->idleness);
	assert_int_equal(conduct.idle_since[0], 2000);
}

static void any_load_or_doubt_starts_the_count_again(void **state)
{
	static const int loads[][2] = { { 1, 0 }, { -1, -1 }, { 0, 1 } };

	(void)state;
	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++) {
		own->load = own->own_load = 0;
		after(1000);
		assert_int_equal(conduct.idle_since[0], sample.time);
		own->load = loads[i][0];
		own->own_load = loads[i][1];
		after(1000);
		assert_int_equal(conduct.idle_since[0], 0);
	}
}

static void load_is_weighed_by_time(void **state)
{
	(void)state;
	own->own_load = -1;
	to_memory(-1);
	assert_false(conduct.has_memory_peak || conduct.load_time);
	own->own_load = 100;
	to_memory(3 * GIB);
	own->own_load = 20;
	own->memory = GIB;
	after(3000);
	assert_int_equal(conduct.load_sum / conduct.load_time, 40);
	assert_int_equal(conduct.memory_peak, 3 * GIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_stray_is_ended_only_if_the_card_was_taken_first, start),
		cmocka_unit_test_setup(a_visit_is_judged_once, start),
		cmocka_unit_test_setup(what_was_out_of_sight_is_no_evidence, start),
		cmocka_unit_test_setup(a_job_over_its_budget_is_told_once, start),
		cmocka_unit_test_setup(it_is_ended_for_promised_memory_or_under_a_cap, start),
		cmocka_unit_test_setup(idleness_needs_every_card_a_limit_and_a_waiter, start),
		cmocka_unit_test_setup(any_load_or_doubt_starts_the_count_again, start),
		cmocka_unit_test_setup(load_is_weighed_by_time, start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
