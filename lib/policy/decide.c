// SPDX-License-Identifier: MIT
#include "policy/decide.h"

/* Out of turn only what has had room, and been left alone, on this many ticks running. */
#define TICKS_TO_PASS 2

/* What a decision is drawn from. */
struct matter {
	const struct demand *demand;
	const struct board *board;
	bool deadlocked; /* only going out of turn can end the wait */
};

static bool could_pass(const struct candidate *candidate)
{
	return candidate->may_pass && candidate->unused_ticks >= TICKS_TO_PASS;
}

static enum obstacle obstacle_to(const struct matter *matter, const struct candidate *candidate)
{
	if (candidate->ahead != NOBODY && !(matter->deadlocked && could_pass(candidate)))
		return OBSTACLE_WAITER;
	if (candidate->lost || !fill_admits(candidate->fill, candidate->weight))
		return OBSTACLE_HOLDER;
	if (matter->demand->idleness == IDLE_REQUIRED && candidate->known & FACT_OUTSIDERS &&
	    candidate->outsiders)
		return OBSTACLE_OUTSIDER;
	return OBSTACLE_NONE;
}

static bool matters(const struct matter *matter, const struct candidate *candidate, enum fact fact)
{
	switch (fact) {
	case FACT_TURN:
		return true;
	case FACT_FILL:
		return candidate->ahead == NOBODY || candidate->may_pass;
	case FACT_LINEUP:
		return !matter->board->lineup && could_pass(candidate);
	default:
		return obstacle_to(matter, candidate) == OBSTACLE_NONE;
	}
}

/* Asks for a fact wherever it matters and is missing. False if that is nowhere. */
static bool look(const struct matter *matter, enum fact fact, struct decision *decision)
{
	decision->action = DECIDE_LOOK;
	decision->fact = fact;
	decision->count = 0;
	for_each_candidate (candidate, matter->board)
		if (!candidate->too_small && !(candidate->known & fact) &&
		    matters(matter, candidate, fact))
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
static void rank(const struct matter *matter, struct decision *decision)
{
	decision->count = 0;
	decision->reason = (struct reason){ OBSTACLE_NONE, NULL };
	for_each_candidate (candidate, matter->board) {
		enum obstacle obstacle;
		size_t at;

		if (candidate->too_small)
			continue;
		obstacle = obstacle_to(matter, candidate);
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
	struct matter matter = { demand, board, false };

	if (look(&matter, FACT_TURN, decision) || look(&matter, FACT_FILL, decision) ||
	    look(&matter, FACT_LINEUP, decision))
		return;
	/* Holding one device and asking for a second deadlocks with an earlier waiter for both. */
	matter.deadlocked = board->lineup && gpulock_is_deadlocked(board->lineup, demand->place);
	rank(&matter, decision);
	if (outsiders_matter(demand, decision->count)) {
		if (look(&matter, FACT_OUTSIDERS, decision))
			return;
		rank(&matter, decision);
	}
	decision->action = decision->count < demand->needed ? DECIDE_WAIT : DECIDE_TAKE;
	decision->count = decision->action == DECIDE_TAKE ? demand->needed : 0;
}
