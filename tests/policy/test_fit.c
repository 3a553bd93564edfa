// SPDX-License-Identifier: MIT
/* Sizes as they are sold, and which cards are for a display. */
#include "policy/fit.h"
#include "support/sandbox.h"

#define MIB(count) ((uint64_t)(count) << 20)

static void real_cards_are_the_size_on_their_box(void **state)
{
	static const unsigned int cards[][2] = {
		{ 81559, 80 }, { 81920, 80 }, { 40536, 40 }, { 46068, 48 },   { 23034, 24 },
		{ 24564, 24 }, { 15360, 16 }, { 11264, 11 }, { 143771, 141 }, { 2000, 2 },
	};

	for (size_t i = 0; i < COUNT_OF(cards); i++)
		assert_int_equal(gpulock_size_as_sold(MIB(cards[i][0])), MIB(cards[i][1] * 1024));
	assert_int_equal(gpulock_size_as_sold(MIB(64)), MIB(64));
}

/* A digit is so many gigabytes. The rest are Large, a part, and integrated. */
static struct card card_from(char letter)
{
	switch (letter) {
	case 'L':
		return (struct card){ .memory = MIB(24564), .fits = true };
	case 'x': /* large, but broken */
		return (struct card){ .memory = MIB(24564) };
	case 'p':
		return (struct card){ .memory = MIB(5000), .part = true, .fits = true };
	case 'i':
		return (struct card){ .memory = MIB(64000), .integrated = true, .fits = true };
	default:
		return (struct card){ .memory = MIB(1024 * (letter - '0')), .fits = true };
	}
}

static void the_table(void **state)
{
	static const struct {
		const char *cards;
		unsigned int least_gib, wanted;
		const char *expected;
	} cases[] = {
		{ "2LL", 0, 1, "-LL" }, { "2LL", 0, 2, "-LL" },	 { "2LL", 0, 3, "2LL" },
		{ "2LL", 0, 0, "2LL" }, { "2x", 0, 1, "2-" },	 { "68L", 0, 1, "-8L" },
		{ "248", 0, 1, "-48" }, { "22", 0, 1, "22" },	 { "0pL", 0, 1, "0pL" },
		{ "i8", 0, 1, "-8" },	{ "i", 0, 1, "i" },	 { "i8", 32, 1, "i-" },
		{ "8L", 24, 1, "-L" },	{ "08L", 25, 1, "0--" }, { "8L", 8, 1, "8L" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		size_t count = strlen(cases[i].cards), left;
		struct card cards[4];
		char result[5] = "";

		for (size_t j = 0; j < count; j++)
			cards[j] = card_from(cases[i].cards[j]);
		left = gpulock_fit(cards, count, MIB(1024 * cases[i].least_gib), cases[i].wanted);
		for (size_t j = 0; j < count; j++) {
			result[j] = (char)(cards[j].fits ? cases[i].cards[j] : '-');
			left -= cards[j].fits;
		}
		assert_string_equal(result, cases[i].expected);
		assert_int_equal(left, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_cards_are_the_size_on_their_box),
		cmocka_unit_test(the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
