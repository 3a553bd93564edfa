// SPDX-License-Identifier: MIT
#include "policy/decide.h"

/* Out of turn only what has had room, and been left alone, on this many ticks running. */
#define TICKS_TO_PASS 2

/*
 * Holding one device and asking for a second would deadlock with an earlier waiter for both. So
 * whoever holds something may pass the queue, once it is clear that the queue is not moving.
 */
static bool has_turn(const struct candidate *candidate)
{
	return candidate->ahead == NOBODY ||
	       (candidate->may_pass && candidate->unused_ticks >= TICKS_TO_PASS);
}

static enum obstacle obstacle_to(const struct demand *demand, const struct candidate *candidate)
{
	if (!has_turn(candidate))
		return OBSTACLE_WAITER;
	if (candidate->lost || !fill_admits(candidate->fill, candidate->weight))
		return OBSTACLE_HOLDER;
	if (demand->idleness == IDLE_REQUIRED && candidate->known & FACT_OUTSIDERS &&
	    candidate->outsiders)
		return OBSTACLE_OUTSIDER;
	return OBSTACLE_NONE;
}

static bool matters(const struct demand *demand, const struct candidate *candidate, enum fact fact)
{
	switch (fact) {
	case FACT_TURN:
		return true;
	case FACT_FILL:
		return candidate->ahead == NOBODY || candidate->may_pass;
	default:
		return obstacle_to(demand, candidate) == OBSTACLE_NONE;
	}
}

/* Asks for a fact wherever it matters and is missing. False if that is nowhere. */
static bool look(const struct demand *demand, const struct board *board, enum fact fact,
		 struct decision *decision)
{
	decision->action = DECIDE_LOOK;
	decision->fact = fact;
	decision->count = 0;
	for_each_candidate (candidate, board)
		if (!candidate->too_small && !(candidate->known & fact) &&
		    matters(demand, candidate, fact))
			decision->candidates[decision->count++] = candidate;
	return decision->count;
}

/* A card without outsiders, then the one with the least already shared out. */
static bool is_better(const struct candidate *a, const struct candidate *b)
{
	if (a->known & b->known & FACT_OUTSIDERS && a->outsiders != b->outsiders)
		return a->outsiders < b->outsiders;
	if (a->fill.weight != b->fill.weight)
		return a->fill.weight < b->fill.weight;
	return a->fill.holders < b->fill.holders;
}

/* Lists the candidates that have no obstacle, best first, and notes the first that has one. */
static void rank(const struct demand *demand, const struct board *board, struct decision *decision)
{
	decision->count = 0;
	decision->reason = (struct reason){ OBSTACLE_NONE, NULL };
	for_each_candidate (candidate, board) {
		enum obstacle obstacle;
		size_t at;

		if (candidate->too_small)
			continue;
		obstacle = obstacle_to(demand, candidate);
		if (obstacle && !decision->reason.obstacle)
			decision->reason = (struct reason){ obstacle, candidate };
		if (obstacle)
			continue;
		for (at = decision->count++;
		     at && is_better(candidate, decision->candidates[at - 1]); at--)
			decision->candidates[at] = decision->candidates[at - 1];
		decision->candidates[at] = candidate;
	}
}

/* Asking starts the driver, so a mere preference asks only when there is a choice. */
static bool outsiders_matter(const struct demand *demand, size_t available)
{
	if (demand->idleness == IDLE_REQUIRED)
		return available >= demand->needed;
	return demand->idleness == IDLE_PREFERRED && available > demand->needed;
}

void gpulock_decide(const struct demand *demand, const struct board *board,
		    struct decision *decision)
{
	if (look(demand, board, FACT_TURN, decision) || look(demand, board, FACT_FILL, decision))
		return;
	rank(demand, board, decision);
	if (outsiders_matter(demand, decision->count)) {
		if (look(demand, board, FACT_OUTSIDERS, decision))
			return;
		rank(demand, board, decision);
	}
	decision->action = decision->count < demand->needed ? DECIDE_WAIT : DECIDE_TAKE;
	decision->count = decision->action == DECIDE_TAKE ? demand->needed : 0;
}
