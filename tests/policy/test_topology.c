// SPDX-License-Identifier: MIT
/* The choice among free devices, on real layouts and against counting every set. */
#include "support/sandbox.h"

#include "base/text.h"
#include "policy/topology.h"

#define LEVELS (LINK_DIRECT + 1)

static uint8_t links[MAX_SITES][MAX_SITES];
static struct site sites[MAX_SITES];
static bool taken[MAX_SITES];

/* Runs of `direct` positions are linked, runs of `switched` share a switch, and so on. */
static void lay_out(size_t direct, size_t switched, size_t node)
{
	for (size_t a = 0; a < MAX_SITES; a++)
		for (size_t b = 0; b < MAX_SITES; b++)
			links[a][b] = a / direct == b / direct	     ? LINK_DIRECT
				      : a / switched == b / switched ? LINK_SWITCH
				      : a / node == b / node	     ? LINK_NUMA
								     : LINK_NONE;
}

static void choose_among(size_t count, size_t settled, size_t needed)
{
	for (size_t i = 0; i < count; i++)
		sites[i].links = links[sites[i].position];
	gpulock_topology_choose(sites, count, settled, needed, taken);
}

/* Each digit is a free position. */
static const char *choose(const char *vacant, size_t settled, size_t needed)
{
	static char chosen[16];

	for (size_t i = 0; vacant[i]; i++)
		sites[i].position = (size_t)(vacant[i] - '0');
	choose_among(strlen(vacant), settled, needed);
	chosen[0] = '\0';
	for (size_t i = 0; vacant[i]; i++)
		if (taken[i])
			gpulock_text_append(chosen, sizeof(chosen), "%c", vacant[i]);
	return chosen;
}

static void alike_devices_are_taken_in_order(void **state)
{
	static const size_t counts[] = { 1, 8, 16, 17, MAX_SITES };

	for (size_t group = 1; group <= MAX_SITES; group *= MAX_SITES) {
		lay_out(group, group, group);
		for (size_t c = 0; c < COUNT_OF(counts); c++) {
			for (size_t i = 0; i < counts[c]; i++)
				sites[i].position = counts[c] - 1 - i;
			choose_among(counts[c], 0, (counts[c] + 1) / 2);
			for (size_t i = 0; i < counts[c]; i++)
				assert_int_equal(taken[i], i < (counts[c] + 1) / 2);
		}
	}
}

static void a_direct_link_beats_a_switch_which_beats_a_node(void **state)
{
	lay_out(2, 4, 8);
	assert_string_equal(choose("1267", 0, 2), "67");
	assert_string_equal(choose("1468", 0, 2), "46");
	assert_string_equal(choose("814", 0, 2), "14");
	assert_string_equal(choose("81", 0, 2), "81");
}

static void the_weakest_link_counts_first(void **state)
{
	lay_out(2, 2, 8);
	assert_string_equal(choose("890246", 0, 4), "0246");
}

static void a_job_breaks_up_the_least(void **state)
{
	lay_out(2, 4, 8);
	assert_string_equal(choose("013", 0, 1), "3");
	assert_string_equal(choose("0125", 0, 1), "5");
	lay_out(4, 4, 8);
	assert_string_equal(choose("012367", 0, 2), "67");
	assert_string_equal(choose("0123567", 0, 1), "5");
}

static void settled_devices_are_built_upon(void **state)
{
	lay_out(2, 2, 2);
	assert_string_equal(choose("5014", 1, 2), "54");
	assert_string_equal(choose("5301", 2, 2), "53");
}

static void the_one_whole_group_is_found_among_many(void **state)
{
	size_t count = 0;

	lay_out(8, 16, 64);
	for (size_t position = 0; position < MAX_SITES; position++)
		if (position % 8 || position == 96)
			sites[count++].position = position;
	choose_among(count, 0, 8);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(taken[i], sites[i].position / 8 == 96 / 8);
	choose_among(count, 2, 2);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(taken[i], i < 2);
}

/* The links within the set from worst to best, then those that leave it from best to worst. */
static void tally(unsigned int set, size_t count, uint8_t counts[2 * LEVELS])
{
	memset(counts, 0, 2 * LEVELS);
	for (size_t a = 0; a < count; a++)
		for (size_t b = 0; b < a; b++)
			if (set >> a & set >> b & 1)
				counts[links[a][b]]++;
			else if ((set >> a | set >> b) & 1)
				counts[2 * LEVELS - 1 - links[a][b]]++;
}

static void no_set_is_better_than_the_chosen_one(void **state)
{
	unsigned int seed = 1;

	for (int round = 0; round < 300; round++) {
		size_t count = 1 + rand_r(&seed) % 11, needed = 1 + rand_r(&seed) % count;
		size_t settled = round % 2 ? rand_r(&seed) % needed : 0;
		unsigned int chosen = 0, fixed = (1U << settled) - 1;
		uint8_t best[2 * LEVELS], other[2 * LEVELS];

		for (size_t a = 0; a < count; a++) {
			sites[a].position = a;
			for (size_t b = 0; b <= a; b++)
				links[a][b] = links[b][a] = rand_r(&seed) % LEVELS;
		}
		choose_among(count, settled, needed);
		for (size_t i = 0; i < count; i++)
			chosen |= (unsigned int)taken[i] << i;
		assert_int_equal(__builtin_popcount(chosen), needed);
		assert_int_equal(chosen & fixed, fixed);
		tally(chosen, count, best);
		for (unsigned int set = 0; set < 1U << count; set++) {
			if (__builtin_popcount(set) != (int)needed || (set & fixed) != fixed)
				continue;
			tally(set, count, other);
			assert_true(memcmp(best, other, sizeof(best)) <= 0);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(alike_devices_are_taken_in_order),
		cmocka_unit_test(a_direct_link_beats_a_switch_which_beats_a_node),
		cmocka_unit_test(the_weakest_link_counts_first),
		cmocka_unit_test(a_job_breaks_up_the_least),
		cmocka_unit_test(settled_devices_are_built_upon),
		cmocka_unit_test(the_one_whole_group_is_found_among_many),
		cmocka_unit_test(no_set_is_better_than_the_chosen_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
