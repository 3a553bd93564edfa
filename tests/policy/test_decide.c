// SPDX-License-Identifier: MIT
/* The decision, driven with no lock directory: by a table, and by seeded random facts. */
#include <stdio.h>

#include "policy/decide.h"
#include "support/sandbox.h"

#define HALF (WEIGHT_WHOLE / 2)
#define EVERY_FACT (FACT_TURN | FACT_FILL | FACT_OUTSIDERS)

/*
 * A letter for each candidate: free, Held, half full, Promised to an earlier waiter, used by an
 * Outsider, too Small, or Lost in a race. An outsider takes half of a card. Also: Both an outsider
 * and a sharer, an outsider outside a Nested request, a sharer in eXcess, and a Desktop. Digits are
 * free cards of other models.
 */
static struct candidate candidate_from(char letter, uint32_t weight)
{
	return (struct candidate){
		.weight = weight,
		.unfit = letter == 'S',
		.ahead = letter == 'P' ? 0 : NOBODY,
		.watches = letter != 'P',
		.fill = { !!strchr("HhBX", letter), letter == 'H'	    ? WEIGHT_EXCLUSIVE
						    : strchr("hBX", letter) ? HALF
									    : 0 },
		.outsiders = !!strchr("OBN", letter),
		.taken = strchr("OBN", letter) ? HALF : 0,
		.excess = letter == 'X',
		.harmless = letter == 'D',
		.nested = letter == 'N',
		.model = strchr("12", letter) ? (uint64_t)letter : 0,
		.lost = letter == 'L',
	};
}

/* Answers each look. Returns the facts that were asked for. */
static unsigned int settle(struct facts *facts, struct decision *decision)
{
	unsigned int asked = 0;

	for (gpulock_decide(facts, decision); decision->action == DECIDE_LOOK;
	     gpulock_decide(facts, decision)) {
		require(decision->count && !(asked & decision->fact));
		asked |= decision->fact;
		for (size_t i = 0; i < decision->count; i++)
			decision->candidates[i]->known |= decision->fact;
	}
	return asked;
}

static void a_job_that_is_there_already_waits_for_no_turn_but_for_a_holder(void **state)
{
	struct candidate card = candidate_from('P', WEIGHT_EXCLUSIVE);
	struct facts facts = {
		.needed = 1, .is_there = true, .candidates = &card, .candidate_count = 1
	};
	struct decision decision;

	settle(&facts, &decision);
	assert_int_equal(decision.action, DECIDE_TAKE);
	card.fill = candidate_from('H', 0).fill;
	settle(&facts, &decision);
	assert_int_equal(decision.reason.obstacle, OBSTACLE_HOLDER);
}

static void it_is_crowded_if_it_would_fit_without_the_memory_of_filler(void **state)
{
	struct candidate card = candidate_from('B', HALF);
	struct facts facts = {
		.needed = 1, .idleness = IDLE_AWAITED, .candidates = &card, .candidate_count = 1
	};
	struct decision decision;

	for (int i = 0; i < 3; i++) {
		card.filler = i ? HALF + 1 : HALF - 1;
		facts.nice = i == 2;
		settle(&facts, &decision);
		assert_true(decision.reason.held_up);
		assert_int_equal(decision.reason.crowded, i == 1);
	}
}

static void the_table(void **state)
{
	static const struct {
		const char *cards;
		size_t needed;
		uint32_t weight;
		enum idleness idleness;
		const char
			*expected; /* what is taken, best first; or the obstacle and where it is */
		unsigned int asked;
	} cases[] = {
		{ ".", 1, WEIGHT_EXCLUSIVE, IDLE_PREFERRED, "0", FACT_TURN | FACT_FILL },
		{ "P", 1, WEIGHT_EXCLUSIVE, IDLE_REQUIRED, "P0", FACT_TURN },
		{ "H.P.", 2, WEIGHT_EXCLUSIVE, IDLE_IGNORED, "13", FACT_TURN | FACT_FILL },
		{ ".hP", 2, WEIGHT_EXCLUSIVE, IDLE_IGNORED, "H1", FACT_TURN | FACT_FILL },
		{ "h.h", 2, HALF, IDLE_IGNORED, "10", FACT_TURN | FACT_FILL },
		{ "hH", 1, HALF + 1, IDLE_IGNORED, "H0", FACT_TURN | FACT_FILL },
		{ "SL.", 1, HALF, IDLE_IGNORED, "2", FACT_TURN | FACT_FILL },
		{ "SL", 1, HALF, IDLE_IGNORED, "H1", FACT_TURN | FACT_FILL },
		{ "Oh", 1, HALF, IDLE_IGNORED, "0", FACT_TURN | FACT_FILL },
		{ "Oh", 1, HALF, IDLE_PREFERRED, "1", EVERY_FACT },
		{ "OO", 1, HALF, IDLE_PREFERRED, "0", EVERY_FACT },
		{ "OH", 1, HALF, IDLE_PREFERRED, "0", FACT_TURN | FACT_FILL },
		{ "OH", 1, HALF, IDLE_REQUIRED, "O0", EVERY_FACT },
		{ "HOO", 1, WEIGHT_EXCLUSIVE, IDLE_AWAITED, "O1", EVERY_FACT },
		{ "O.", 1, WEIGHT_EXCLUSIVE, IDLE_AWAITED, "1", EVERY_FACT },
		{ "D", 1, WEIGHT_EXCLUSIVE, IDLE_AWAITED, "0", EVERY_FACT },
		{ "D.", 1, WEIGHT_EXCLUSIVE, IDLE_AWAITED, "1", EVERY_FACT },
		{ "N", 1, WEIGHT_EXCLUSIVE, IDLE_AWAITED, "0", EVERY_FACT },
		{ "O", 1, HALF, IDLE_AWAITED, "0", EVERY_FACT },
		{ "O", 1, HALF + 1, IDLE_AWAITED, "O0", EVERY_FACT },
		{ "B", 1, 1, IDLE_AWAITED, "O0", EVERY_FACT },
		{ "X", 1, HALF, IDLE_AWAITED, "O0", EVERY_FACT },
		{ ".121", 2, WEIGHT_EXCLUSIVE, IDLE_IGNORED, "13", FACT_TURN | FACT_FILL },
		{ ".12", 2, WEIGHT_EXCLUSIVE, IDLE_IGNORED, "01", FACT_TURN | FACT_FILL },
		{ ".O1", 2, WEIGHT_EXCLUSIVE, IDLE_PREFERRED, "02", EVERY_FACT },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct candidate candidates[8];
		struct facts facts = { .needed = cases[i].needed,
				       .idleness = cases[i].idleness,
				       .candidates = candidates,
				       .candidate_count = strlen(cases[i].cards) };
		struct decision decision;
		char result[16] = "";

		for (size_t j = 0; j < facts.candidate_count; j++)
			candidates[j] = candidate_from(cases[i].cards[j], cases[i].weight);
		assert_int_equal(settle(&facts, &decision), cases[i].asked);
		if (decision.action == DECIDE_WAIT)
			snprintf(result, sizeof(result), "%c%d", " HPO"[decision.reason.obstacle],
				 (int)(decision.reason.candidate - candidates));
		for (size_t j = 0; j < decision.count; j++)
			result[j] = (char)('0' + (decision.candidates[j] - candidates));
		assert_string_equal(result, cases[i].expected);
	}
}

/* Decides afresh on cards whose history stays. Returns "y" or "-" for each, by what it cedes. */
static const char *cedes_on(struct facts *facts, const char *cards, uint32_t weight,
			    unsigned int ticks)
{
	static char result[8];
	struct decision decision;

	memset(result, 0, sizeof(result));
	facts->candidate_count = strlen(cards);
	for (size_t i = 0; cards[i]; i++) {
		struct candidate old = facts->candidates[i];

		facts->candidates[i] = candidate_from(cards[i] == 'p' ? 'O' : cards[i], weight);
		facts->candidates[i].was_held = old.was_held;
		facts->candidates[i].occupied = old.occupied;
		facts->candidates[i].unused_ticks = ticks;
		if (cards[i] == 'p')
			facts->candidates[i].ahead = 0;
	}
	settle(facts, &decision);
	require(decision.action == DECIDE_WAIT);
	for (size_t i = 0; cards[i]; i++)
		result[i] = facts->candidates[i].cedes ? 'y' : '-';
	return result;
}

static void it_cedes_what_outsiders_alone_keep_it_from(void **state)
{
	/* One wait after another, step by step. "p" is promised, and has an outsider. */
	static const struct {
		size_t needed; /* 0: the wait goes on */
		uint32_t weight;
		const char *cards;
		unsigned int ticks;
		const char *expected;
	} steps[] = {
		{ 1, WEIGHT_EXCLUSIVE, "OHS", 0, "y--" },
		{ 0, WEIGHT_EXCLUSIVE, "OOS", 1, "y--" },
		{ 0, WEIGHT_EXCLUSIVE, "OOS", 2, "yy-" },
		{ 0, WEIGHT_EXCLUSIVE, "HpS", 0, "---" },
		{ 2, WEIGHT_EXCLUSIVE, "O.S", 0, "yy-" },
		{ 0, WEIGHT_EXCLUSIVE, "OHS", 0, "yy-" },
		{ 0, WEIGHT_EXCLUSIVE, ".HS", 0, "---" },
		{ 1, HALF, "BX", 0, "--" },
		{ 1, HALF + 1, "O", 0, "y" },
	};
	struct candidate candidates[8];
	struct facts facts = { .idleness = IDLE_AWAITED, .candidates = candidates };

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		if (steps[i].needed) {
			memset(candidates, 0, sizeof(candidates));
			facts.needed = steps[i].needed;
		}
		assert_string_equal(
			cedes_on(&facts, steps[i].cards, steps[i].weight, steps[i].ticks),
			steps[i].expected);
	}
}

static void it_takes_what_is_needed_whenever_that_is_there(void **state)
{
	unsigned int seed = 1;

	for (int round = 0; round < 20000; round++) {
		struct candidate candidates[MAX_KEYS];
		struct facts facts = { .candidates = candidates,
				       .candidate_count =
					       1 + rand_r(&seed) % (round % 50 ? 6 : MAX_KEYS) };
		uint32_t weight = rand_r(&seed) % 2 ? HALF : WEIGHT_EXCLUSIVE;
		bool usable[MAX_KEYS];
		struct decision decision;
		size_t available = 0;

		facts.needed = 1 + rand_r(&seed) % facts.candidate_count;
		facts.idleness = rand_r(&seed) % 4;
		for (size_t i = 0; i < facts.candidate_count; i++) {
			char letter = "..12HhPOL"[rand_r(&seed) % 9];

			candidates[i] = candidate_from(letter, weight);
			usable[i] =
				strchr(".12", letter) || (letter == 'h' && weight == HALF) ||
				(letter == 'O' &&
				 facts.idleness < (weight == HALF ? IDLE_REQUIRED : IDLE_AWAITED));
			available += usable[i];
		}
		settle(&facts, &decision);
		require(decision.action == (available >= facts.needed ? DECIDE_TAKE : DECIDE_WAIT));
		if (decision.action == DECIDE_WAIT)
			require(!usable[decision.reason.candidate - candidates]);
		else
			require(decision.count == facts.needed);
		for (size_t i = 0; i < decision.count; i++) {
			require(usable[decision.candidates[i] - candidates]);
			usable[decision.candidates[i] - candidates] = false;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table),
		cmocka_unit_test(it_is_crowded_if_it_would_fit_without_the_memory_of_filler),
		cmocka_unit_test(a_job_that_is_there_already_waits_for_no_turn_but_for_a_holder),
		cmocka_unit_test(it_cedes_what_outsiders_alone_keep_it_from),
		cmocka_unit_test(it_takes_what_is_needed_whenever_that_is_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
