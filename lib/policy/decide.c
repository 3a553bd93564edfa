// SPDX-License-Identifier: MIT
#include "policy/decide.h"

/* A request goes out of turn only for what nobody has taken in this many ticks in a row. */
#define TICKS_TO_PASS 2

static bool is_fair(const struct facts *facts)
{
	return facts->policy.fair && facts->for_devices && !facts->nice;
}

/* May it have a card that is kept for another? */
static bool fills_gaps(const struct facts *facts)
{
	return facts->nice ? facts->filler : facts->duration;
}

/* Can the order of arrival be wrong about this request? */
static bool might_pass(const struct facts *facts)
{
	return !facts->bystander && (is_fair(facts) || fills_gaps(facts));
}

static bool has_room(const struct candidate *candidate)
{
	return candidate->known & FACT_FILL && !candidate->lost &&
	       fill_admits(candidate->fill, candidate->weight);
}

static bool could_go_out_of_turn(const struct facts *facts, const struct candidate *candidate)
{
	return candidate->may_pass &&
	       candidate->unused_ticks >= MAX(TICKS_TO_PASS, facts->ticks_to_pass);
}

static bool is_behind(const struct candidate *candidate)
{
	return candidate->blocker != NOBODY;
}

static bool is_others_turn(const struct candidate *candidate)
{
	return is_behind(candidate) || candidate->promised_elsewhere;
}

bool gpulock_is_crowded(const struct facts *facts, const struct candidate *candidate, uint64_t used)
{
	if (facts->idleness == IDLE_REQUIRED)
		return candidate->outsiders;
	/* Whoever took the enclosing lock has settled that. */
	if (facts->idleness != IDLE_AWAITED || candidate->nested)
		return false;
	if (candidate->weight == WEIGHT_EXCLUSIVE)
		return candidate->outsiders;
	return used + candidate->taken + candidate->weight > WEIGHT_WHOLE;
}

static enum obstacle obstacle_to(const struct facts *facts, const struct candidate *candidate)
{
	if (is_others_turn(candidate) && !facts->is_there &&
	    !(facts->deadlocked && could_go_out_of_turn(facts, candidate)))
		return OBSTACLE_WAITER;
	if (!has_room(candidate))
		return OBSTACLE_HOLDER;
	if (candidate->known & FACT_OUTSIDERS &&
	    gpulock_is_crowded(facts, candidate, candidate->fill.weight + candidate->excess))
		return OBSTACLE_OUTSIDER;
	return OBSTACLE_NONE;
}

static bool fits_without_filler(const struct facts *facts, const struct candidate *candidate)
{
	uint64_t used = candidate->fill.weight + candidate->excess;

	return !gpulock_is_crowded(facts, candidate, used - MIN(used, candidate->filler));
}

/* Must it go on asking about the outsiders, so as to stop ceding when they leave? */
static bool checks_on(const struct candidate *candidate)
{
	return candidate->occupied && !is_behind(candidate);
}

static bool matters(const struct facts *facts, const struct candidate *candidate, enum fact fact)
{
	if (fact == FACT_FILL)
		return candidate->watches || candidate->may_pass || might_pass(facts) ||
		       facts->is_there;
	return fact == FACT_TURN || checks_on(candidate) ||
	       obstacle_to(facts, candidate) == OBSTACLE_NONE;
}

/* Asks for a fact about each candidate where it matters and is missing. False if there is none. */
static bool look(const struct facts *facts, enum fact fact, struct decision *decision)
{
	decision->action = DECIDE_LOOK;
	decision->fact = fact;
	decision->count = 0;
	for_each_candidate (candidate, facts)
		if (is_usable(candidate) && !(candidate->known & fact) &&
		    matters(facts, candidate, fact))
			decision->candidates[decision->count++] = candidate;
	return decision->count;
}

/* The same for a fact about everyone else. */
static bool look_at_others(const struct facts *facts, enum fact fact, struct decision *decision)
{
	decision->action = DECIDE_LOOK;
	decision->fact = fact;
	return !(facts->known & fact);
}

/* A card without outsiders; then the emptiest or, to pack, the fullest. */
static bool is_better(const struct candidate *a, const struct candidate *b, bool pack)
{
	if (a->known & b->known & FACT_OUTSIDERS && a->outsiders != b->outsiders)
		return a->outsiders < b->outsiders;
	if (a->known & b->known & FACT_OUTSIDERS && a->harmless != b->harmless)
		return a->harmless < b->harmless;
	if (a->fill.weight != b->fill.weight)
		return (a->fill.weight < b->fill.weight) != pack;
	return a->fill.holders != b->fill.holders && (a->fill.holders < b->fill.holders) != pack;
}

/* Lists the candidates that have no obstacle, best first, and notes why the others will not do. */
static void rank(const struct facts *facts, struct decision *decision)
{
	enum packing packing = facts->packing;
	bool pack = packing == PACK || (packing == PACK_BY_POLICY && facts->policy.fair);
	size_t needed = facts->needed, occupied = 0, clearable = 0;

	decision->count = 0;
	decision->reason = (struct reason){ .starter = NOBODY };
	for_each_candidate (candidate, facts) {
		size_t at;
		enum obstacle obstacle =
			is_usable(candidate) ? obstacle_to(facts, candidate) : OBSTACLE_NONE;

		if (obstacle == OBSTACLE_OUTSIDER ? !occupied
						  : obstacle && !decision->reason.obstacle) {
			decision->reason.obstacle = obstacle;
			decision->reason.candidate = candidate;
		}
		if (obstacle && candidate->blocker_starts)
			decision->reason.starter = candidate->blocker;
		occupied += obstacle == OBSTACLE_OUTSIDER;
		clearable += obstacle == OBSTACLE_OUTSIDER && fits_without_filler(facts, candidate);
		if (obstacle || !is_usable(candidate))
			continue;
		for (at = decision->count++;
		     at && is_better(candidate, decision->candidates[at - 1], pack); at--)
			decision->candidates[at] = decision->candidates[at - 1];
		decision->candidates[at] = candidate;
	}
	decision->reason.held_up = decision->count < needed && decision->count + occupied >= needed;
	decision->reason.crowded =
		decision->reason.held_up && !facts->nice && decision->count + clearable >= needed;
}

/* With nobody else waiting, the policy only says where a share goes. */
static bool policy_matters(const struct facts *facts)
{
	return facts->for_devices &&
	       (facts->rivals || (facts->candidates->weight != WEIGHT_EXCLUSIVE &&
				  facts->candidate_count > facts->needed));
}

/* The whole queue is slow to read, so it is asked for only where it can change something. */
static bool queue_matters(const struct facts *facts, size_t available)
{
	bool watches = false, has_gap = false;
	size_t with_room = 0;

	if (!facts->rivals || (facts->nice && !facts->filler) || facts->bystander)
		return false;
	for_each_candidate (candidate, facts) {
		if (!is_usable(candidate))
			continue;
		with_room += has_room(candidate);
		watches |= candidate->watches;
		has_gap |= candidate->watches && fill_admits(candidate->fill, 0);
	}
	/* Under `fair` it plans to see if it may go, if another may, or who is at the front. */
	if (is_fair(facts))
		return with_room >= facts->needed || has_gap || (watches && facts->ticked) ||
		       facts->at_front;
	return available < facts->needed &&
	       ((fills_gaps(facts) && with_room >= facts->needed) || (has_gap && facts->passers));
}

static void follow_plan(struct facts *facts)
{
	struct viewpoint viewpoint = { .self = facts->self, .impatient = facts->impatient };
	const struct opening *opening = viewpoint.openings;

	gpulock_plan(facts->queue, &viewpoint);
	for_each_candidate (candidate, facts) {
		const struct waiter *blocker = is_usable(candidate) ? opening++->blocker : NULL;

		candidate->blocker = blocker ? blocker->place : NOBODY;
		if (candidate->follows)
			candidate->blocker = candidate->ahead;
		candidate->blocker_starts = blocker && blocker->verdict == VERDICT_STARTS;
	}
}

/* Holding one device and asking for a second deadlocks with an earlier waiter for both. */
static bool may_be_deadlocked(const struct facts *facts)
{
	for_each_candidate (candidate, facts)
		if (is_others_turn(candidate) && could_go_out_of_turn(facts, candidate))
			return true;
	return false;
}

/* Asking starts the driver, so merely to avoid outsiders it asks only if there is a choice. */
static bool outsiders_matter(const struct facts *facts, size_t available)
{
	size_t clearable = 0;

	for_each_candidate (candidate, facts) {
		if (checks_on(candidate))
			return true;
		clearable += candidate->has_filler;
	}
	/* No filler should be ended for a request that outsiders keep from its other cards. */
	if (facts->idleness >= IDLE_AWAITED || facts->examine)
		return available + clearable >= facts->needed;
	return facts->idleness == IDLE_PREFERRED && available > facts->needed;
}

/*
 * A waiter lets others have what outsiders keep it from, and everything if the rest are too few.
 * But a holder that has just left gets a moment to exit before it counts as one of them.
 */
static void choose_what_to_cede(struct facts *facts)
{
	size_t left = 0;

	for_each_candidate (candidate, facts) {
		bool settled = !candidate->was_held || candidate->unused_ticks >= TICKS_TO_PASS;

		candidate->occupied |=
			candidate->known & FACT_OUTSIDERS && has_room(candidate) && settled;
		candidate->occupied &= is_usable(candidate) &&
				       gpulock_is_crowded(facts, candidate, 0) &&
				       (!is_behind(candidate) || candidate->follows);
		candidate->was_held |= candidate->known & FACT_FILL && !has_room(candidate);
		left += is_usable(candidate) && !candidate->occupied;
	}
	for_each_candidate (candidate, facts)
		candidate->cedes =
			candidate->occupied || (left < facts->needed && is_usable(candidate));
}

/* Leaves only the cards of one model, if enough of them are free of outsiders. */
static void prefer_one_model(struct decision *decision, size_t needed)
{
	struct candidate **ranked = decision->candidates;

	for (size_t first = 0; first < decision->count; first++) {
		uint64_t model = ranked[first]->model;
		size_t idle = 0, kept = 0;

		for (size_t i = first; i < decision->count; i++)
			idle += ranked[i]->model == model &&
				ranked[i]->outsiders <= ranked[needed - 1]->outsiders;
		if (idle < needed)
			continue;
		for (size_t i = first; i < decision->count; i++)
			if (ranked[i]->model == model)
				ranked[kept++] = ranked[i];
		decision->count = kept;
		return;
	}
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
	struct site sites[MAX_KEYS] = { 0 };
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
static bool settle_turn(struct facts *facts, struct decision *decision)
{
	if (look(facts, FACT_TURN, decision) ||
	    (policy_matters(facts) && look_at_others(facts, FACT_POLICY, decision)) ||
	    look(facts, FACT_FILL, decision))
		return false;
	for_each_candidate (candidate, facts) {
		candidate->blocker = candidate->ahead;
		candidate->blocker_starts = false;
	}
	rank(facts, decision);
	if (queue_matters(facts, decision->count)) {
		if (look_at_others(facts, FACT_QUEUE, decision))
			return false;
		follow_plan(facts);
		decision->planned = true;
	}
	if (!may_be_deadlocked(facts))
		return true;
	if (look_at_others(facts, FACT_ANCESTRY, decision))
		return false;
	gpulock_plan(facts->everyone, NULL);
	facts->deadlocked = gpulock_is_deadlocked(facts->everyone, facts->self_among_everyone);
	return true;
}

static void stand_aside(const struct facts *facts, struct decision *decision)
{
	decision->action = DECIDE_WAIT;
	decision->count = 0;
	decision->reason = (struct reason){ .obstacle = OBSTACLE_DISABLED,
					    .candidate = facts->candidates,
					    .starter = NOBODY };
	while (!decision->reason.candidate->disabled)
		decision->reason.candidate++;
}

/*
 * A waiter asks other directories for its turn only once it needs nothing that is due to a waiter
 * in its own. The two orders may differ, and could otherwise make a circle.
 */
static void find_where_next(const struct facts *facts)
{
	size_t count = 0;

	for_each_candidate (candidate, facts) {
		candidate->is_next =
			is_usable(candidate) && !is_behind(candidate) && !candidate->cedes;
		count += candidate->is_next;
	}
	for_each_candidate (candidate, facts)
		candidate->is_next &= count >= facts->needed && !facts->nice;
}

void gpulock_decide(struct facts *facts, struct decision *decision)
{
	facts->deadlocked = decision->planned = false;
	if (!facts->needed) {
		for_each_candidate (candidate, facts)
			candidate->occupied = candidate->cedes = candidate->is_next = false;
		stand_aside(facts, decision);
		return;
	}
	if (!settle_turn(facts, decision))
		return;
	rank(facts, decision);
	if (outsiders_matter(facts, decision->count)) {
		if (look(facts, FACT_OUTSIDERS, decision))
			return;
		rank(facts, decision);
	}
	if (decision->count < facts->needed) {
		choose_what_to_cede(facts);
		find_where_next(facts);
		decision->action = DECIDE_WAIT;
		decision->count = 0;
		return;
	}
	if (facts->needed > 1)
		prefer_one_model(decision, facts->needed);
	prefer_links(decision, facts->needed);
	decision->action = DECIDE_TAKE;
	decision->count = facts->needed;
}
