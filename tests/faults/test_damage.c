// SPDX-License-Identifier: MIT
/* A write that a fault cut short or garbled must never be read as more than it says. */
#include <stdio.h>

#include "queue/ticket.h"
#include "support/sandbox.h"

#define HEAD "version=1\npid=7\n"
#define PLACE_TEXT "number=3\ncount=1\n"
#define WANT "want=a:0:5\n"

static struct ticket ticket;

static bool parse(const char *head, const char *tail)
{
	char raw[RECORD_SIZE + 4096] = "";

	snprintf(raw, RECORD_SIZE, "%s", head);
	snprintf(raw + RECORD_SIZE, sizeof(raw) - RECORD_SIZE, "%s", tail);
	return gpulock_ticket_parse(raw, &ticket);
}

static void test_a_ticket_needs_its_record_number_and_count(void **state)
{
	(void)state;
	assert_true(parse(HEAD, PLACE_TEXT WANT));
	assert_false(parse("", PLACE_TEXT WANT));
	assert_false(parse(HEAD, "count=1\n" WANT));
	assert_false(parse(HEAD, "number=x\ncount=1\n" WANT));
	assert_false(parse(HEAD, "number=3\ncou"));
}

static void test_a_damaged_want_spoils_no_other(void **state)
{
	static const char *const damaged[] = {
		"", "a", "a:", "a:0", "a:0:", "a/b:0:5", "a:16:5", "a:0:720722",
	};
	char tail[256];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(damaged); i++) {
		snprintf(tail, sizeof(tail), PLACE_TEXT "want=%s\n" WANT, damaged[i]);
		assert_true(parse(HEAD, tail));
		assert_int_equal(ticket.want_count, 1);
		assert_int_equal(ticket.wants[0].weight, 5);
	}
}

static void test_wants_past_the_limits_are_left_out(void **state)
{
	char tail[4096];

	(void)state;
	snprintf(tail, sizeof(tail), PLACE_TEXT "want=%0*d:0:5\n", KEY_SIZE, 0);
	assert_false(parse(HEAD, tail));
	for (int i = 0; i <= MAX_KEYS; i++)
		gpulock_text_append(tail, sizeof(tail), WANT);
	assert_true(parse(HEAD, tail));
	assert_int_equal(ticket.want_count, MAX_KEYS);
}

static uint32_t weight_of(const char *head)
{
	assert_true(parse(head, PLACE_TEXT WANT));
	return ticket.record.path.steps[0].weight;
}

static void test_a_damaged_share_counts_as_exclusive(void **state)
{
	char deep[RECORD_SIZE] = HEAD "slots=0=5";

	(void)state;
	assert_int_equal(weight_of(deep), 5);
	for (int i = 0; i < MAX_DEPTH; i++)
		gpulock_text_append(deep, sizeof(deep), "/1=5");
	assert_int_equal(weight_of(deep), WEIGHT_EXCLUSIVE);
	assert_int_equal(weight_of(HEAD "slots=0="), WEIGHT_EXCLUSIVE);
	assert_int_equal(weight_of(HEAD "slots=0=5/"), WEIGHT_EXCLUSIVE);
}

static void test_a_damaged_number_is_unknown(void **state)
{
	(void)state;
	assert_true(parse(HEAD "uid=x\n", PLACE_TEXT WANT));
	assert_int_equal(ticket.record.uid, UID_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_ticket_needs_its_record_number_and_count),
		cmocka_unit_test(test_a_damaged_want_spoils_no_other),
		cmocka_unit_test(test_wants_past_the_limits_are_left_out),
		cmocka_unit_test(test_a_damaged_share_counts_as_exclusive),
		cmocka_unit_test(test_a_damaged_number_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
