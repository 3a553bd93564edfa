// SPDX-License-Identifier: MIT
#include "policy/decide.h"

/* Out of turn only what has had room, and been left alone, on this many ticks running. */
#define TICKS_TO_PASS 2

/* What a decision is drawn from. */
struct matter {
	const struct demand *demand;
	const struct facts *facts;
	bool deadlocked; /* only going out of turn can end the wait */
	int64_t blockers[MAX_KEYS]; /* who has a better right to each candidate, or NOBODY */
	bool starting[MAX_KEYS]; /* that one is about to go */
};

static bool is_fair(const struct matter *matter)
{
	return matter->facts->policy.fair && matter->demand->for_devices && !matter->demand->nice;
}

/* Can the order of arrival be wrong about this request? */
static bool might_pass(const struct matter *matter)
{
	return is_fair(matter) || (matter->demand->duration && !matter->demand->nice);
}

static bool has_room(const struct candidate *candidate)
{
	return candidate->known & FACT_FILL && !candidate->lost &&
	       fill_admits(candidate->fill, candidate->weight);
}

static bool could_go_out_of_turn(const struct candidate *candidate)
{
	return candidate->may_pass && candidate->unused_ticks >= TICKS_TO_PASS;
}

static bool is_behind(const struct matter *matter, const struct candidate *candidate)
{
	return matter->blockers[candidate - matter->facts->candidates] != NOBODY;
}

static enum obstacle obstacle_to(const struct matter *matter, const struct candidate *candidate)
{
	if (is_behind(matter, candidate) &&
	    !(matter->deadlocked && could_go_out_of_turn(candidate)))
		return OBSTACLE_WAITER;
	if (!has_room(candidate))
		return OBSTACLE_HOLDER;
	if (matter->demand->idleness == IDLE_REQUIRED && candidate->known & FACT_OUTSIDERS &&
	    candidate->outsiders)
		return OBSTACLE_OUTSIDER;
	return OBSTACLE_NONE;
}

static bool matters(const struct matter *matter, const struct candidate *candidate, enum fact fact)
{
	if (fact == FACT_FILL)
		return candidate->watches || candidate->may_pass || might_pass(matter);
	return fact == FACT_TURN || obstacle_to(matter, candidate) == OBSTACLE_NONE;
}

/* Asks for a fact about each candidate where it matters and is missing. False if there is none. */
static bool look(const struct matter *matter, enum fact fact, struct decision *decision)
{
	decision->action = DECIDE_LOOK;
	decision->fact = fact;
	decision->count = 0;
	for_each_candidate (candidate, matter->facts)
		if (is_usable(candidate) && !(candidate->known & fact) &&
		    matters(matter, candidate, fact))
			decision->candidates[decision->count++] = candidate;
	return decision->count;
}

/* The same for a fact about the facts. */
static bool look_at_facts(const struct matter *matter, enum fact fact, struct decision *decision)
{
	decision->action = DECIDE_LOOK;
	decision->fact = fact;
	return !(matter->facts->known & fact);
}

/* A card without outsiders; then the emptiest or, to pack, the fullest. */
static bool is_better(const struct candidate *a, const struct candidate *b, bool pack)
{
	if (a->known & b->known & FACT_OUTSIDERS && a->outsiders != b->outsiders)
		return a->outsiders < b->outsiders;
	if (a->fill.weight != b->fill.weight)
		return (a->fill.weight < b->fill.weight) != pack;
	return a->fill.holders != b->fill.holders && (a->fill.holders < b->fill.holders) != pack;
}

/* Lists the candidates that have no obstacle, best first, and notes the first that has one. */
static void rank(const struct matter *matter, struct decision *decision)
{
	enum packing packing = matter->demand->packing;
	bool pack = packing == PACK || (packing == PACK_BY_POLICY && matter->facts->policy.fair);
	size_t needed = matter->demand->needed, occupied = 0;

	decision->count = 0;
	decision->reason = (struct reason){ .starter = NOBODY };
	for_each_candidate (candidate, matter->facts) {
		size_t index = (size_t)(candidate - matter->facts->candidates), at;
		enum obstacle obstacle =
			is_usable(candidate) ? obstacle_to(matter, candidate) : OBSTACLE_NONE;

		if (obstacle && !decision->reason.obstacle) {
			decision->reason.obstacle = obstacle;
			decision->reason.candidate = candidate;
		}
		if (obstacle && matter->starting[index])
			decision->reason.starter = matter->blockers[index];
		occupied += obstacle == OBSTACLE_OUTSIDER;
		if (obstacle || !is_usable(candidate))
			continue;
		for (at = decision->count++;
		     at && is_better(candidate, decision->candidates[at - 1], pack); at--)
			decision->candidates[at] = decision->candidates[at - 1];
		decision->candidates[at] = candidate;
	}
	decision->reason.held_up = decision->count < needed && decision->count + occupied >= needed;
}

/* With nobody else waiting, the policy only says where a share goes. */
static bool policy_matters(const struct matter *matter)
{
	const struct facts *facts = matter->facts;

	return matter->demand->for_devices &&
	       (facts->rivals || (facts->candidates->weight != WEIGHT_EXCLUSIVE &&
				  facts->candidate_count > matter->demand->needed));
}

/* The whole queue is dear to read, so it is asked for only where it can change something. */
static bool queue_matters(const struct matter *matter, size_t available)
{
	const struct demand *demand = matter->demand;
	bool watches = false, spare = false;
	size_t with_room = 0;

	if (!matter->facts->rivals || demand->nice)
		return false;
	for_each_candidate (candidate, matter->facts) {
		if (!is_usable(candidate))
			continue;
		with_room += has_room(candidate);
		watches |= candidate->watches;
		spare |= candidate->watches && fill_admits(candidate->fill, 0);
	}
	/* To see whether it may go, whether another may, or who has come to the front. */
	if (is_fair(matter))
		return with_room >= demand->needed || spare || (watches && demand->ticked);
	return available < demand->needed && ((demand->duration && with_room >= demand->needed) ||
					      (spare && matter->facts->passers));
}

static void follow_plan(struct matter *matter)
{
	const struct facts *facts = matter->facts;
	struct viewpoint viewpoint = { .self = facts->self,
				       .impatient = matter->demand->impatient };
	const struct opening *opening = viewpoint.openings;

	gpulock_plan(facts->queue, &viewpoint);
	for (size_t i = 0; i < facts->candidate_count; i++) {
		const struct waiter *blocker =
			is_usable(&facts->candidates[i]) ? opening++->blocker : NULL;

		matter->blockers[i] = blocker ? blocker->place : NOBODY;
		matter->starting[i] = blocker && blocker->verdict == VERDICT_STARTS;
	}
}

/* Holding one device and asking for a second deadlocks with an earlier waiter for both. */
static bool may_be_deadlocked(const struct matter *matter)
{
	for_each_candidate (candidate, matter->facts)
		if (is_behind(matter, candidate) && could_go_out_of_turn(candidate))
			return true;
	return false;
}

/* Asking starts the driver, so a mere preference asks only when there is a choice. */
static bool outsiders_matter(const struct demand *demand, size_t available)
{
	if (demand->idleness == IDLE_REQUIRED || demand->examine)
		return available >= demand->needed;
	return demand->idleness == IDLE_PREFERRED && available > demand->needed;
}

static bool are_equal(const struct candidate *a, const struct candidate *b)
{
	return !is_better(a, b, false) && !is_better(b, a, false);
}

/* Where the ranking leaves a choice, brings the best connected to the front. */
static void prefer_links(struct decision *decision, size_t needed)
{
	struct candidate **ranked = decision->candidates;
	size_t settled = 0, count = needed, chosen = 0;
	struct site sites[MAX_KEYS];
	bool taken[MAX_KEYS];

	while (count < decision->count && are_equal(ranked[count], ranked[needed - 1]))
		count++;
	if (count == needed || !ranked[0]->site.links)
		return;
	while (!are_equal(ranked[settled], ranked[needed - 1]))
		settled++;
	for (size_t i = 0; i < count; i++)
		sites[i] = ranked[i]->site;
	gpulock_topology_choose(sites, count, settled, needed, taken);
	for (size_t i = 0; i < count; i++)
		if (taken[i])
			ranked[chosen++] = ranked[i];
}

/* Works out who has a better right to each candidate. False if it has to look further first. */
static bool settle_turn(struct matter *matter, struct decision *decision)
{
	const struct facts *facts = matter->facts;

	if (look(matter, FACT_TURN, decision) ||
	    (policy_matters(matter) && look_at_facts(matter, FACT_POLICY, decision)) ||
	    look(matter, FACT_FILL, decision))
		return false;
	for (size_t i = 0; i < facts->candidate_count; i++) {
		matter->blockers[i] = facts->candidates[i].ahead;
		matter->starting[i] = false;
	}
	rank(matter, decision);
	if (queue_matters(matter, decision->count)) {
		if (look_at_facts(matter, FACT_QUEUE, decision))
			return false;
		follow_plan(matter);
		decision->planned = true;
	}
	if (!may_be_deadlocked(matter))
		return true;
	if (look_at_facts(matter, FACT_ANCESTRY, decision))
		return false;
	gpulock_plan(facts->everyone, NULL);
	matter->deadlocked = gpulock_is_deadlocked(facts->everyone, facts->self_among_everyone);
	return true;
}

static void stand_aside(const struct facts *facts, struct decision *decision)
{
	decision->action = DECIDE_WAIT;
	decision->count = 0;
	decision->reason = (struct reason){ OBSTACLE_DISABLED, facts->candidates, NOBODY, false };
	while (!decision->reason.candidate->disabled)
		decision->reason.candidate++;
}

void gpulock_decide(const struct demand *demand, const struct facts *facts,
		    struct decision *decision)
{
	struct matter matter;

	matter.demand = demand;
	matter.facts = facts;
	matter.deadlocked = decision->planned = false;
	if (!demand->needed) {
		stand_aside(facts, decision);
		return;
	}
	if (!settle_turn(&matter, decision))
		return;
	rank(&matter, decision);
	if (outsiders_matter(demand, decision->count)) {
		if (look(&matter, FACT_OUTSIDERS, decision))
			return;
		rank(&matter, decision);
	}
	decision->action = decision->count < demand->needed ? DECIDE_WAIT : DECIDE_TAKE;
	if (decision->action == DECIDE_TAKE)
		prefer_links(decision, demand->needed);
	decision->count = decision->action == DECIDE_TAKE ? demand->needed : 0;
}
