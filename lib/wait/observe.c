// SPDX-License-Identifier: MIT
/* Filling in the board from the lock directory. */
#include <string.h>

#include "base/units.h"
#include "format/token.h"
#include "wait/contender.h"

/*
 * Most of a long queue wakes only to find the same waiter ahead. Seeing that must not cost a walk
 * over the marks, or the ticks alone would swamp the machine.
 */
bool gpulock_observe_no_change(const struct contender *c)
{
	int64_t confirmed = NOBODY;

	if (!c->watch.quiet || c->watch.blind || gpulock_hold_any())
		return false;
	for_each_candidate (candidate, &c->board) {
		if (candidate->too_small)
			continue;
		if (candidate->ahead == NOBODY || candidate->may_pass)
			return false;
		if (candidate->ahead != confirmed &&
		    gpulock_queue_defers_to(&c->ticket, &c->hold->dir, candidate->ahead) <= 0)
			return false;
		confirmed = candidate->ahead;
	}
	return true;
}

static void enter(struct contender *c, const struct token_entry *entry)
{
	if (c->ties.within_count < MAX_TIES)
		c->ties.within[c->ties.within_count++] = gpulock_scope_id(&entry->scope);
	else
		c->ties.known = false;
	for_each_candidate (candidate, &c->board) {
		struct claim *claim = candidate->claim;

		if (!strcmp(claim->scope.key, entry->scope.key)) {
			claim->scope = entry->scope;
			claim->grant = entry->grant;
		}
		/* Only an ancestor inside the scope's own holder can be what its waiters wait for.
		 */
		candidate->may_pass = claim->grant != entry->grant;
	}
}

static uint64_t sum_of_grants(const struct hold *hold)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < hold->count; i++)
		sum += hold->claims[i].grant;
	return sum;
}

/* Each claim competes within the innermost ancestor that holds its key and is still there. */
static int follow_token(struct contender *c)
{
	const char *token = c->hold->token;
	uint64_t before = sum_of_grants(c->hold);
	struct token_entry entry;
	int ret;

	for_each_candidate (candidate, &c->board) {
		candidate->claim->scope.within.depth = 0;
		candidate->claim->grant = 0;
	}
	while ((ret = gpulock_token_next(&token, &entry)) > 0) {
		ret = gpulock_mark_is_granted(&c->hold->dir, &entry.scope, entry.grant);
		if (ret < 0)
			break;
		if (ret)
			enter(c, &entry);
		else
			c->orphaned = true;
	}
	/* An ancestor has left, so we belong in another queue, where our number means nothing. */
	if (sum_of_grants(c->hold) != before)
		gpulock_queue_quit(&c->ticket);
	return ret;
}

/* The placeholder has no memory to divide, so a budget of any size takes all of it. */
static uint64_t capacity_of(const struct contender *c, const struct candidate *candidate)
{
	return c->goal->inventory->kind == DEVICE_PLACEHOLDER ? c->terms->memory
							      : candidate->device->memory;
}

static int weigh(struct contender *c)
{
	const struct terms *terms = c->terms;
	size_t possible = c->board.candidate_count;
	char size[UNITS_SIZE], text[TITLE_SIZE];

	for_each_candidate (candidate, &c->board) {
		const struct path *within = &candidate->claim->scope.within;

		if (within->depth == MAX_DEPTH)
			return failure(
				ELOOP, "locks on %s are nested %d deep, which is the limit",
				gpulock_title_write(gpulock_explain_title(c, candidate), text),
				MAX_DEPTH);
		candidate->scope = gpulock_scope_id(&candidate->claim->scope);
		candidate->weight = terms->weight;
		candidate->too_small =
			terms->memory &&
			!gpulock_weigh_memory(terms->memory, capacity_of(c, candidate), within,
					      &candidate->weight);
		candidate->claim->weight = candidate->weight;
		if (candidate->too_small && --possible < c->demand.needed)
			return failure(
				ERANGE, "%s is more memory than %s%s has",
				gpulock_format_size(size, terms->memory),
				within->depth ? "the enclosing lock on " : "",
				gpulock_title_write(gpulock_explain_title(c, candidate), text));
	}
	return 0;
}

int gpulock_observe_afresh(struct contender *c)
{
	int ret;

	gpulock_watch_clear(&c->watch);
	gpulock_roster_free(&c->roster);
	c->board.lineup = NULL;
	c->ties.known = true;
	c->ties.within_count = 0;
	for_each_candidate (candidate, &c->board) {
		candidate->known = 0;
		candidate->lost = candidate->may_pass = false;
	}
	ret = c->hold->token ? follow_token(c) : 0;
	return ret ? ret : weigh(c);
}

/* Parents are read only for a request that has to wait, and only once. */
const struct ties *gpulock_observe_ties(struct contender *c)
{
	if (!c->parents_read)
		c->ties.parent_count =
			(unsigned int)gpulock_proc_ancestors(0, c->ties.parents, MAX_TIES);
	c->parents_read = true;
	return &c->ties;
}

static int observe_turn(struct contender *c, struct candidate *candidate)
{
	int ret;

	/* Each question costs the kernel a walk over every mark, and one may do for two facts. */
	if (c->board.candidate_count == 1 &&
	    gpulock_mark_all_clear(&c->hold->dir, candidate->scope,
				   gpulock_queue_place(&c->ticket))) {
		gpulock_claim_rewind(candidate->claim);
		candidate->ahead = NOBODY;
		candidate->fill = (struct fill){ 0 };
		candidate->known |= FACT_FILL;
		return 0;
	}
	ret = gpulock_queue_check_turn(&c->ticket, queue_of(c, candidate), c->goal->deadline,
				       &c->watch, &candidate->ahead);
	if (ret != -EBUSY) {
		candidate->ahead = NOBODY;
		return ret;
	}
	candidate->may_pass |= gpulock_hold_any();
	if (!candidate->may_pass)
		candidate->unused_ticks = 0;
	return 0;
}

static int observe_fill(struct contender *c, struct candidate *candidate)
{
	bool first = candidate->ahead == NOBODY;
	struct occupancy occupancy;
	int ret = gpulock_claim_look(candidate->claim, &occupancy, first ? &c->watch : NULL);

	if (ret && ret != -EBUSY)
		return ret;
	candidate->fill = occupancy.fill;
	candidate->unused_ticks = ret || first ? 0 : candidate->unused_ticks + c->ticked;
	return 0;
}

static int observe_lineup(struct contender *c)
{
	int ret = gpulock_roster_read_in(&c->hold->dir, NULL, 0, &c->roster);

	c->demand.place = gpulock_queue_place(&c->ticket);
	c->board.lineup = &c->roster.lineup;
	c->board.lineup->partial |= gpulock_hold_any_outside(&c->hold->dir);
	return ret;
}

int gpulock_observe(struct contender *c, const struct decision *decision)
{
	int ret = 0;

	if (decision->fact == FACT_LINEUP)
		return observe_lineup(c);
	if (decision->fact == FACT_OUTSIDERS)
		return gpulock_observe_outsiders(c, decision);
	for (size_t i = 0; !ret && i < decision->count; i++) {
		struct candidate *candidate = decision->candidates[i];

		ret = decision->fact == FACT_TURN ? observe_turn(c, candidate)
						  : observe_fill(c, candidate);
		candidate->known |= decision->fact;
	}
	return ret;
}
