// SPDX-License-Identifier: MIT
/* The decision among other waiters: what "s" does, and what it has to find out first. */
#include "policy/decide.h"
#include "policy/sketch.h"

#define CHEAP (FACT_TURN | FACT_FILL)

static struct candidate candidates[8];
static struct facts facts;
static struct decision decision;
static unsigned int asked; /* the facts that the last decision needed */
static const char *own_keys;

static bool wants(const struct waiter *waiter, const struct scope_state *scope)
{
	for_each_want (want, &sketch, waiter)
		if (&sketch.scopes[want->scope] == scope)
			return true;
	return false;
}

static struct candidate candidate_for(const struct scope_state *scope, const struct waiter *self)
{
	struct candidate candidate = { .weight = sketch.wants[self->first_want].weight,
				       .disabled = scope->disabled,
				       .ahead = NOBODY };

	for (size_t i = 0; i < sketch.holder_count; i++) {
		candidate.fill.holders += &sketch.scopes[sketch.holders[i].scope] == scope;
		if (&sketch.scopes[sketch.holders[i].scope] == scope)
			candidate.fill.weight += sketch.holders[i].weight;
	}
	for (size_t i = 0; i < sketch.waiter_count; i++) {
		const struct waiter *other = &sketch.waiters[i];

		if (wants(other, scope) &&
		    (other->nice == self->nice ? other->place < self->place : self->nice))
			candidate.ahead = MAX(candidate.ahead, other->place);
	}
	candidate.watches = candidate.ahead == NOBODY && !scope->disabled;
	return candidate;
}

/* Sets the facts as the wait loop would. `keys` are those that "s" waits for. */
static void observe(const char *keys)
{
	struct waiter *self;

	order();
	self = waiter_named('s');
	own_keys = keys;
	facts = (struct facts){ .needed = self->needed,
				.duration = self->duration,
				.nice = self->nice,
				.filler = is_filler(self),
				.for_devices = scope_of(*keys)->is_device,
				.candidates = candidates,
				.candidate_count = strlen(keys),
				.rivals = sketch.waiter_count > 1 };
	for (size_t i = 0; i < sketch.waiter_count; i++)
		facts.passers |= (sketch.waiters[i].duration || sketch.waiters[i].passes) &&
				 &sketch.waiters[i] != self;
	for (size_t i = 0; keys[i]; i++)
		candidates[i] = candidate_for(scope_of(keys[i]), self);
}

static void answer(enum fact fact)
{
	require(!(asked & fact));
	asked |= fact;
	if (fact == FACT_POLICY) {
		facts.policy = sketch.policy;
	} else if (fact == FACT_QUEUE) {
		facts.queue = &sketch;
		facts.self = waiter_named('s');
	} else if (fact == FACT_ANCESTRY) {
		facts.everyone = &sketch;
		facts.self_among_everyone = waiter_named('s');
	} else {
		for (size_t i = 0; i < decision.count; i++)
			decision.candidates[i]->known |= fact;
	}
	facts.known |= fact;
}

/* "takes" and the keys, or the obstacle and its key. */
static const char *decide(void)
{
	static const char *const obstacles[] = { "", "holder", "waiter", "outsider", "disabled" };
	static char text[32];

	for (asked = 0; gpulock_decide(&facts, &decision), decision.action == DECIDE_LOOK;)
		answer(decision.fact);
	text[0] = '\0';
	if (decision.action == DECIDE_WAIT)
		gpulock_text_append(text, sizeof(text), "%s %c",
				    obstacles[decision.reason.obstacle],
				    own_keys[decision.reason.candidate - candidates]);
	for (size_t i = 0; i < decision.count; i++)
		gpulock_text_append(text, sizeof(text), "%s%c", i ? "" : "takes ",
				    own_keys[decision.candidates[i] - candidates]);
	return text;
}

#define assert_decides(expected, facts)                  \
	do {                                             \
		assert_string_equal(decide(), expected); \
		assert_int_equal(asked, facts);          \
	} while (0)

static void alone_it_reads_the_policy_only_to_place_a_share(void **state)
{
	static const struct {
		unsigned int count;
		uint32_t weight;
		const char *expected;
		unsigned int facts;
	} cases[] = {
		{ 1, 0, "takes a", CHEAP },
		{ 2, HALF, "takes ab", CHEAP },
		{ 1, HALF, "takes a", CHEAP | FACT_POLICY },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		under_fair(60);
		waits('s', "ab", .count = cases[i].count, .weight = cases[i].weight);
		observe("ab");
		assert_decides(cases[i].expected, cases[i].facts);
	}
}

static void a_bystander_leaves_the_planning_to_others(void **state)
{
	for (int bystander = 0; bystander < 2; bystander++) {
		under_fair(60);
		waits('x', "ab");
		waits('s', "a");
		observe("a");
		facts.bystander = bystander;
		assert_decides(bystander ? "waiter a" : "takes a",
			       FACT_TURN | FACT_POLICY | (bystander ? 0 : FACT_FILL | FACT_QUEUE));
	}
}

static void shares_spread_under_arrival_and_pack_under_fair_unless_they_say(void **state)
{
	for (int fair = 0; fair < 2; fair++)
		for (enum packing packing = PACK_BY_POLICY; packing <= SPREAD; packing++) {
			fair ? under_fair(60) : under_arrival();
			holds('a', .weight = QUARTER);
			holds('b', .weight = 3 * QUARTER);
			holds('c', .weight = HALF);
			waits('s', "abcd", .count = 1, .weight = HALF);
			observe("abcd");
			facts.packing = packing;
			assert_string_equal(decide(), (packing ? packing == PACK : fair)
							      ? "takes c"
							      : "takes d");
		}
}

static void plain_sharers_go_by_their_number(void **state)
{
	for (enum packing packing = PACK; packing <= SPREAD; packing++) {
		under_arrival();
		holds('a', .weight = PLAIN);
		holds('c', .weight = PLAIN);
		holds('c', .weight = PLAIN);
		waits('s', "abc", .count = 1, .weight = PLAIN);
		observe("abc");
		facts.packing = packing;
		assert_string_equal(decide(), packing == PACK ? "takes c" : "takes b");
	}
}

static void under_arrival_one_with_no_limit_waits_without_reading_the_queue(void **state)
{
	under_arrival();
	holds('a');
	waits('x', "ab");
	waits('y', "b", .duration = 5);
	waits('s', "b");
	observe("b");
	assert_decides("waiter b", FACT_TURN | FACT_POLICY);
	assert_false(decision.planned);
}

static void one_with_a_limit_reads_it_only_if_there_is_room_and_someone_ahead(void **state)
{
	static const struct {
		const char *key;
		int duration;
		const char *expected;
		unsigned int queue;
	} cases[] = {
		{ "a", 5, "waiter a", 0 },
		{ "b", 10, "takes b", FACT_QUEUE },
		{ "b", 11, "waiter b", FACT_QUEUE },
		{ "c", 5, "takes c", 0 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		under_arrival();
		holds('a');
		waits('x', "ab");
		waits('s', cases[i].key, .duration = cases[i].duration);
		observe(cases[i].key);
		assert_decides(cases[i].expected, CHEAP | FACT_POLICY | cases[i].queue);
	}
}

static void the_first_waiter_plans_for_others_if_one_could_backfill(void **state)
{
	for (int duration = 0; duration < 2; duration++) {
		under_arrival();
		holds('a');
		waits('s', "ab");
		waits('x', "b", .duration = duration);
		observe("ab");
		assert_decides("holder a", CHEAP | FACT_POLICY | (duration ? FACT_QUEUE : 0));
		assert_int_equal(decision.planned && waiter_named('x')->goes, duration);
	}
}

static void nice_waits_for_one_who_came_later_whatever_its_limit_or_the_policy(void **state)
{
	for (int fair = 0; fair < 2; fair++) {
		fair ? under_fair(60) : under_arrival();
		holds('a');
		waits('s', "b", .nice = true, .duration = 1);
		waits('x', "ab");
		observe("b");
		assert_decides("waiter b", FACT_TURN | FACT_POLICY);
	}
}

static void under_fair_even_the_first_defers_to_a_lighter_user(void **state)
{
	under_fair(60);
	waits('s', "ab", .count = 1, .user = 1);
	waits('x', "ab", .count = 1, .user = 2);
	has_used(1, 1000);
	observe("ab");
	assert_decides("waiter a", CHEAP | FACT_POLICY | FACT_QUEUE);
	assert_int_equal(decision.reason.starter, waiter_named('x')->place);
}

static void under_fair_a_full_machine_is_planned_once_a_tick_by_the_first(void **state)
{
	for (int first = 0; first < 2; first++)
		for (int ticked = 0; ticked < 2; ticked++) {
			under_fair(60);
			holds('a');
			waits(first ? 's' : 'x', "a");
			waits(first ? 'x' : 's', "a");
			observe("a");
			facts.ticked = ticked;
			assert_decides(first ? "holder a" : "waiter a",
				       CHEAP | FACT_POLICY | (first && ticked ? FACT_QUEUE : 0));
		}
}

static void and_at_once_if_there_is_room_for_another(void **state)
{
	under_fair(60);
	holds('a');
	waits('s', "ab");
	waits('x', "b", .user = 1);
	has_used(1, 1000);
	observe("ab");
	assert_decides("holder a", CHEAP | FACT_POLICY | FACT_QUEUE);
	assert_true(waiter_named('x')->goes);
}

static void a_name_owes_nothing_to_the_policy(void **state)
{
	under_fair(60);
	waits('x', "N", .user = 1);
	waits('s', "N", .user = 2);
	has_used(1, 1000);
	observe("N");
	facts.policy = sketch.policy;
	assert_decides("waiter N", FACT_TURN);
}

static void a_disabled_card_is_skipped_or_named_as_the_reason(void **state)
{
	for (unsigned int count = 2; count <= 3; count++) {
		under_fair(60);
		waits('x', "d");
		waits('s', "abc", .count = count);
		disable('b');
		observe("abc");
		if (count == 2)
			assert_decides("takes ac", CHEAP | FACT_POLICY | FACT_QUEUE);
		else
			assert_decides("disabled b", 0);
	}
}

static void a_holder_passes_only_in_a_circle_and_after_two_idle_ticks(void **state)
{
	static const struct {
		pid_t pid;
		unsigned int ticks;
		const char *expected;
		unsigned int ancestry, ticks_to_pass;
	} cases[] = {
		{ 10, 9, "waiter b", 0, 10 },
		{ 10, 10, "takes c", FACT_ANCESTRY, 10 },
		{ 10, 1, "waiter b", 0, 0 },
		{ 10, 2, "takes c", FACT_ANCESTRY, 0 },
		{ 12, 2, "waiter b", FACT_ANCESTRY, 0 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		under_arrival();
		holds('a', .pid = 10);
		waits('x', "abc");
		waits('s', "bc", .count = 1, .pid = cases[i].pid);
		observe("bc");
		candidates[0].may_pass = candidates[1].may_pass = true;
		candidates[1].unused_ticks = cases[i].ticks;
		facts.ticks_to_pass = cases[i].ticks_to_pass;
		assert_decides(cases[i].expected, CHEAP | FACT_POLICY | cases[i].ancestry);
	}
}

static void it_says_when_only_outsiders_hold_it_up(void **state)
{
	for (uint64_t outsiders = 0; outsiders < 2; outsiders++) {
		under_arrival();
		waits('s', "a");
		observe("a");
		facts.idleness = IDLE_REQUIRED;
		candidates[0].outsiders = outsiders;
		assert_decides(outsiders ? "outsider a" : "takes a", CHEAP | FACT_OUTSIDERS);
		assert_int_equal(decision.reason.held_up, outsiders);
	}
}

static void under_fair_too_it_stays_behind_one_that_watches_the_same_outsiders(void **state)
{
	under_fair(60);
	waits('x', "a", .cedes = 1);
	waits('s', "a");
	observe("a");
	facts.idleness = IDLE_AWAITED;
	candidates[0].ahead = waiter_named('x')->place;
	candidates[0].follows = candidates[0].occupied = true;
	candidates[0].outsiders = 1;
	assert_decides("waiter a", CHEAP | FACT_POLICY | FACT_QUEUE);
	assert_true(candidates[0].cedes);
}

static void cards_are_examined_only_once_it_could_take_them(void **state)
{
	for (int held = 0; held < 2; held++) {
		under_arrival();
		holds(held ? 'a' : 'b');
		waits('s', "a");
		observe("a");
		facts.examine = true;
		assert_decides(held ? "holder a" : "takes a", CHEAP | (held ? 0 : FACT_OUTSIDERS));
	}
}

/* The pairs are a and b, c and d, e and f. */
static const char *decide_with_links(const char *keys)
{
	static uint8_t links[6][6];

	observe(keys);
	for (size_t i = 0; keys[i]; i++) {
		size_t position = (size_t)(keys[i] - 'a');

		links[position][position ^ 1] = LINK_DIRECT;
		candidates[i].site = (struct site){ position, links[position] };
	}
	return decide();
}

static void links_choose_among_equal_cards(void **state)
{
	under_arrival();
	holds('a');
	waits('s', "abcd", .count = 2);
	assert_string_equal(decide_with_links("abcd"), "takes cd");
}

static void but_never_a_fuller_card_over_an_emptier(void **state)
{
	under_arrival();
	holds('a', .weight = QUARTER);
	holds('b', .weight = QUARTER);
	holds('c', .weight = QUARTER);
	holds('e', .weight = HALF);
	holds('f', .weight = HALF);
	waits('s', "abcdef", .count = 2, .weight = HALF);
	assert_string_equal(decide_with_links("abcdef"), "takes dc");
}

static void a_waiter_in_another_directory_has_its_turn(void **state)
{
	under_arrival();
	waits('s', "ab", .count = 1);
	observe("ab");
	candidates[0].promised_elsewhere = true;
	assert_string_equal(decide(), "takes b");
	candidates[1].promised_elsewhere = true;
	assert_string_equal(decide(), "waiter a");
	assert_true(candidates[0].is_next && candidates[1].is_next);

	/* That waiter may want what this one holds. */
	candidates[1].may_pass = sketch.partial = true;
	candidates[1].unused_ticks = 2;
	assert_string_equal(decide(), "takes b");
}

static void it_is_next_elsewhere_only_once_nobody_here_is_in_its_way(void **state)
{
	static const struct {
		unsigned int count;
		bool nice, next;
	} cases[] = { { 1, false, true }, { 2, false, false }, { 1, true, false } };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		under_arrival();
		holds('a');
		waits('x', "b");
		waits('s', "ab", .count = cases[i].count, .nice = cases[i].nice);
		observe("ab");
		decide();
		assert_int_equal(candidates[0].is_next, cases[i].next);
		assert_false(candidates[1].is_next);
	}
}

static void one_at_the_front_plans_so_as_to_claim_its_turn_elsewhere(void **state)
{
	under_fair(10);
	holds('a');
	waits('x', "a");
	waits('s', "a");
	observe("a");
	decide();
	assert_false(facts.known & FACT_QUEUE);
	observe("a");
	facts.at_front = true;
	decide();
	assert_true(facts.known & FACT_QUEUE);
}

static void filler_takes_a_kept_card_but_not_one_that_is_being_cleared(void **state)
{
	under_arrival();
	holds('a');
	waits('x', "ab");
	waits('s', "b", .filler = true);
	observe("b");
	assert_decides("takes b", CHEAP | FACT_POLICY | FACT_QUEUE);

	under_fair(60);
	holds('a', .filler = true);
	waits('x', "ab");
	waits('s', "b", .filler = true);
	observe("b");
	assert_decides("waiter b", CHEAP | FACT_POLICY | FACT_QUEUE);
	/* So nobody loses patience with a waiter that filler delays. */
	assert_int_equal(decision.reason.starter, NOBODY);
}

static void it_asks_about_outsiders_before_filler_is_ended_for_it(void **state)
{
	under_arrival();
	holds('a', .filler = true);
	waits('s', "ab");
	observe("ab");
	facts.idleness = IDLE_AWAITED;
	candidates[0].has_filler = true;
	candidates[1].outsiders = 1;
	assert_decides("outsider b", CHEAP | FACT_OUTSIDERS);
	assert_true(candidates[0].cedes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_asks_about_outsiders_before_filler_is_ended_for_it),
		cmocka_unit_test(filler_takes_a_kept_card_but_not_one_that_is_being_cleared),
		cmocka_unit_test(a_bystander_leaves_the_planning_to_others),
		cmocka_unit_test(alone_it_reads_the_policy_only_to_place_a_share),
		cmocka_unit_test(shares_spread_under_arrival_and_pack_under_fair_unless_they_say),
		cmocka_unit_test(plain_sharers_go_by_their_number),
		cmocka_unit_test(under_arrival_one_with_no_limit_waits_without_reading_the_queue),
		cmocka_unit_test(one_with_a_limit_reads_it_only_if_there_is_room_and_someone_ahead),
		cmocka_unit_test(the_first_waiter_plans_for_others_if_one_could_backfill),
		cmocka_unit_test(
			nice_waits_for_one_who_came_later_whatever_its_limit_or_the_policy),
		cmocka_unit_test(under_fair_even_the_first_defers_to_a_lighter_user),
		cmocka_unit_test(under_fair_a_full_machine_is_planned_once_a_tick_by_the_first),
		cmocka_unit_test(and_at_once_if_there_is_room_for_another),
		cmocka_unit_test(a_name_owes_nothing_to_the_policy),
		cmocka_unit_test(a_disabled_card_is_skipped_or_named_as_the_reason),
		cmocka_unit_test(a_waiter_in_another_directory_has_its_turn),
		cmocka_unit_test(it_is_next_elsewhere_only_once_nobody_here_is_in_its_way),
		cmocka_unit_test(one_at_the_front_plans_so_as_to_claim_its_turn_elsewhere),
		cmocka_unit_test(a_holder_passes_only_in_a_circle_and_after_two_idle_ticks),
		cmocka_unit_test(it_says_when_only_outsiders_hold_it_up),
		cmocka_unit_test(
			under_fair_too_it_stays_behind_one_that_watches_the_same_outsiders),
		cmocka_unit_test(cards_are_examined_only_once_it_could_take_them),
		cmocka_unit_test(links_choose_among_equal_cards),
		cmocka_unit_test(but_never_a_fuller_card_over_an_emptier),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
