// SPDX-License-Identifier: MIT
/* Filling in the facts from the lock directory. */
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "format/token.h"
#include "lock/disabled.h"
#include "lock/mark.h"
#include "queue/build.h"
#include "store/settings.h"
#include "wait/contender.h"

/*
 * Most of a long queue wakes only to find the same waiter ahead. Seeing that must not cost a
 * look at the whole queue, or the ticks alone would swamp the machine.
 */
bool gpulock_observe_no_change(const struct contender *c)
{
	int64_t confirmed = NOBODY;

	if (!c->watch.quiet || c->watch.blind || c->seat.row.flags & ROW_HELD_UP ||
	    gpulock_hold_any() || gpulock_clock_now() < c->seat.unsure_until)
		return false;
	/* Unless it sees that one start, it would take it to have been dawdling ever since. */
	if (c->yielding_to != NOBODY)
		return false;
	for_each_candidate (candidate, &c->facts) {
		int state;

		if (candidate->watches || candidate->may_pass ||
		    (candidate->disabled &&
		     !gpulock_is_disabled(&c->hold->dir, candidate->claim->scope.key)))
			return false;
		if (!is_usable(candidate) || !c->demand.needed || candidate->ahead == confirmed)
			continue;
		state = gpulock_ticket_state(&c->hold->dir, candidate->ahead);
		if (!defers_to(&c->seat, state))
			return false;
		confirmed = candidate->ahead;
	}
	return true;
}

static void enter(struct contender *c, const struct token_entry *entry)
{
	if (c->ancestry.within_count < MAX_ANCESTORS)
		c->ancestry.within[c->ancestry.within_count++] = gpulock_scope_id(&entry->scope);
	else
		c->ancestry.known = false;
	for_each_candidate (candidate, &c->facts) {
		struct claim *claim = candidate->claim;

		if (!strcmp(claim->scope.key, entry->scope.key)) {
			claim->scope = entry->scope;
			claim->grant = entry->grant;
		}
		/* Its waiters can be waiting only for a lock that was taken later than its own. */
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

	for_each_candidate (candidate, &c->facts) {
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
		gpulock_seat_quit(&c->seat);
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
	size_t possible = c->facts.candidate_count;
	char size[UNITS_SIZE], text[TITLE_SIZE];

	for_each_candidate (candidate, &c->facts) {
		const struct path *within = &candidate->claim->scope.within;

		if (within->depth == MAX_DEPTH)
			return failure(
				ELOOP, "locks on %s are nested %d deep, which is the limit",
				gpulock_title_write(gpulock_explain_title(c, candidate), text),
				MAX_DEPTH);
		candidate->scope_id = gpulock_scope_id(&candidate->claim->scope);
		candidate->weight = terms->weight;
		candidate->unfit = terms->memory &&
				   !gpulock_weigh_memory(terms->memory, capacity_of(c, candidate),
							 within, &candidate->weight);
		if (candidate->device && candidate->device->exclusive)
			candidate->weight = WEIGHT_EXCLUSIVE;
		candidate->claim->weight = candidate->weight;
		/* For where there turns out to be no holder to look at. */
		gpulock_claim_rewind(candidate->claim);
		c->demand.for_devices |= candidate->device && !within->depth;
		if (candidate->unfit && --possible < c->goal->needed)
			return failure(
				ERANGE, "%s is more memory than %s%s has",
				gpulock_format_size(size, terms->memory),
				within->depth ? "the enclosing lock on " : "",
				gpulock_title_write(gpulock_explain_title(c, candidate), text));
	}
	return 0;
}

/* "All" means all that work, unless they were listed. */
static int drop_unhealthy(struct contender *c)
{
	const struct goal *goal = c->goal;
	const struct device *unhealthy = NULL;
	size_t possible = 0;

	for_each_candidate (candidate, &c->facts) {
		if (candidate->device && candidate->device->health) {
			unhealthy = candidate->device;
			candidate->unfit = true;
		}
		possible += !candidate->unfit;
	}
	c->asked = (unsigned int)(goal->all && !goal->listed ? MAX(possible, 1) : goal->needed);
	return unhealthy && possible < c->asked ? gpulock_device_refuse(unhealthy) : 0;
}

static void find_disabled(struct contender *c)
{
	bool disabled[MAX_KEYS], usable[MAX_KEYS];
	size_t count = 0;

	for_each_candidate (candidate, &c->facts)
		if (!candidate->unfit)
			disabled[count++] =
				is_disabled_at(&c->hold->dir, candidate->claim->scope.key,
					       candidate->claim->scope.within.depth);
	c->demand.needed =
		gpulock_needed(c->asked, c->goal->all, c->terms->force, count, disabled, usable);
	count = 0;
	for_each_candidate (candidate, &c->facts)
		candidate->disabled = !candidate->unfit && !usable[count++];
}

void gpulock_observe_forget(struct contender *c)
{
	if (c->facts.queue)
		gpulock_roster_free(&c->near);
	if (c->facts.everyone)
		gpulock_roster_free(&c->whole);
	c->facts.queue = c->facts.everyone = NULL;
	c->facts.known = 0;
	c->facts.policy = (struct policy){ 0 };
	for_each_candidate (candidate, &c->facts)
		candidate->known = 0;
}

int gpulock_observe_afresh(struct contender *c)
{
	int ret;

	gpulock_watch_clear(&c->watch);
	gpulock_observe_forget(c);
	c->ancestry.known = true;
	c->ancestry.within_count = 0;
	c->demand.for_devices = false;
	c->demand.ticked = c->ticked;
	c->demand.examine = c->goal->examine &&
			    (is_queued(&c->seat) || !(c->goal->inventory->known & NEED_HEALTH));
	/* Waiters can disagree, as when they see different histories. None may yield for ever. */
	c->demand.impatient =
		c->yielding_to != NOBODY && gpulock_clock_now() - c->yielding_since >= TICKET_LIFE;
	for_each_candidate (candidate, &c->facts)
		candidate->lost = candidate->may_pass = candidate->watches = false;
	ret = c->hold->token ? follow_token(c) : 0;
	if (!ret)
		ret = weigh(c);
	if (!ret)
		ret = drop_unhealthy(c);
	if (ret)
		return ret;
	find_disabled(c);
	gpulock_seat_describe(&c->seat, kind_start(c->asked, c->goal->all, c->terms->force));
	return 0;
}

/* Parents are read only for a request that has to wait, and only once. */
const struct ancestry *gpulock_observe_ancestry(struct contender *c)
{
	if (!c->parents_read)
		c->ancestry.parent_count =
			(unsigned int)gpulock_proc_ancestors(0, c->ancestry.parents, MAX_ANCESTORS);
	c->parents_read = true;
	return &c->ancestry;
}

struct ticket *gpulock_observe_self(const struct contender *c, bool usable_only)
{
	struct ticket *text = malloc(sizeof(*text));

	if (!text)
		return NULL;
	text->record = *gpulock_hold_identify(c->hold);
	text->record.since = c->seat.row.since;
	text->record.ends_ms = 0;
	text->ancestry.known = false;
	text->number = c->seat.row.number;
	text->count = usable_only ? (unsigned int)c->demand.needed : c->asked;
	text->all = c->goal->all;
	text->force = c->terms->force || usable_only;
	text->duration = c->demand.duration;
	text->nice = c->demand.nice;
	text->want_count = 0;
	for_each_candidate (candidate, &c->facts) {
		struct wanted_key *want = &text->wants[text->want_count];

		*want = (struct wanted_key){ .depth = candidate->claim->scope.within.depth,
					     .weight = candidate->weight,
					     .scope_id = candidate->scope_id };
		memcpy(want->key, candidate->claim->scope.key, KEY_SIZE);
		text->want_count += usable_only ? is_usable(candidate) : !candidate->unfit;
	}
	return text;
}

static int observe_turn(struct contender *c)
{
	int ret = gpulock_seat_find_turn(&c->seat, c->goal->deadline, &c->watch);
	bool holds = c->facts.rivals && gpulock_hold_any();

	for_each_candidate (candidate, &c->facts)
		candidate->may_pass |= holds;
	if (ret || !c->seat.has_overtaken)
		return ret;
	gpulock_seat_quit(&c->seat);
	c->seat.row.flags |= ROW_RESTORED;
	return -EAGAIN;
}

static int observe_fill(struct contender *c, struct candidate *candidate)
{
	struct occupancy occupancy;
	int ret = gpulock_claim_look(candidate->claim, &occupancy,
				     candidate->watches ? &c->watch : NULL);

	if (ret && ret != -EBUSY)
		return ret;
	if (candidate->watches && is_queued(&c->seat))
		gpulock_claim_watch_all(candidate->claim, &occupancy, &c->watch);
	candidate->fill = occupancy.fill;
	candidate->unused_ticks = ret ? 0 : candidate->unused_ticks + c->ticked;
	candidate->known |= FACT_FILL;
	return 0;
}

/*
 * If someone has taken a candidate since we saw it free, the plan lets nobody start there, and so
 * shows nobody before us. That holder may be gone again by the time that we claim it.
 */
static void notice_newcomers(struct contender *c, struct candidate *candidate)
{
	struct fill fill = { 0 };

	if (!(candidate->known & FACT_FILL) || candidate->claim->scope.within.depth ||
	    !fill_admits(candidate->fill, candidate->weight))
		return;
	for (size_t i = 0; i < c->near.count; i++) {
		const struct roster_entry *entry = &c->near.entries[i];

		if (entry->lingering || entry->depth ||
		    strcmp(entry->key, candidate->claim->scope.key))
			continue;
		fill.holders++;
		fill.weight += entry->weight;
	}
	if (!fill_admits(fill, candidate->weight))
		candidate->lost = c->watch.blind = true;
}

int gpulock_observe_queue(struct contender *c, bool whole)
{
	const struct inventory *inventory = c->goal->inventory;
	size_t count = inventory && c->facts.policy.fair ? inventory->count : 0;
	const char *keys[MAX_DEVICES];
	struct ticket *self = gpulock_observe_self(c, true);
	int ret;

	for (size_t i = 0; i < count; i++)
		keys[i] = inventory->devices[i].id;
	if (!self)
		return failure_memory();
	gpulock_roster_free(&c->near);
	ret = gpulock_seat_gather(&c->seat, self, keys, count, whole, &c->near);
	free(self);
	for_each_candidate (candidate, &c->facts)
		if (!whole)
			notice_newcomers(c, candidate);
	c->facts.queue = &c->near.queue;
	c->facts.self = gpulock_queue_find_waiter(c->facts.queue, place_of(&c->seat));
	return ret;
}

static int observe_ancestry(struct contender *c)
{
	int ret = gpulock_roster_read_in(&c->hold->dir, NULL, 0, &c->whole);

	c->facts.everyone = &c->whole.queue;
	c->facts.everyone->partial |= gpulock_hold_any_outside(&c->hold->dir);
	c->facts.self_among_everyone =
		gpulock_queue_find_waiter(c->facts.everyone, place_of(&c->seat));
	return ret;
}

int gpulock_observe(struct contender *c, const struct decision *decision)
{
	int ret = 0;

	c->facts.known |= decision->fact;
	switch (decision->fact) {
	case FACT_TURN:
		return observe_turn(c);
	case FACT_FILL:
		for (size_t i = 0; !ret && i < decision->count; i++)
			ret = observe_fill(c, decision->candidates[i]);
		return ret;
	case FACT_OUTSIDERS:
		return gpulock_observe_outsiders(c, decision);
	case FACT_POLICY:
		c->facts.policy = gpulock_settings_policy(&c->hold->dir);
		return 0;
	case FACT_QUEUE:
		return gpulock_observe_queue(c, false);
	default:
		return observe_ancestry(c);
	}
}
