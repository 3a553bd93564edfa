// SPDX-License-Identifier: MIT
/* Finding out, from the lock directory, the facts that a decision asks for. */
#include <stdlib.h>
#include <string.h>

#include "lock/disabled.h"
#include "lock/turns.h"
#include "queue/build.h"
#include "store/settings.h"
#include "wait/steps.h"

#define TICKS_FOR_THREADS 10

/* Devices may be kept for it though it is not first by arrival, and only it can show that. */
static bool is_at_front(const struct wait *wait)
{
	return wait->seat.row.front && wait->hold->dir.driver_count;
}

/*
 * Most of a long queue wakes only to find the same waiter ahead. Seeing that must not cost a
 * look at the whole queue, or the ticks alone would swamp the machine.
 */
bool gpulock_observe_no_change(const struct wait *wait)
{
	int64_t confirmed = NOBODY;

	if (!wait->watch.quiet || wait->watch.blind || wait->seat.row.flags & ROW_HELD_UP ||
	    !wait->request->timeout_ms || gpulock_hold_any() ||
	    gpulock_clock_now() < wait->seat.unsure_until || is_at_front(wait))
		return false;
	/* It has to see that waiter start, or it would count the time since then as a delay. */
	if (wait->starter != NOBODY)
		return false;
	/* Whether to have the driver open can change while the same waiter is ahead. */
	if (wait->inquiry.survey || gpulock_clock_now() < wait->seat.defers_until + 2 * TICK ||
	    (asks_driver(wait) && wait->seat.row.front))
		return false;
	for_each_candidate (candidate, &wait->facts) {
		int state;

		if (candidate->watches || candidate->may_pass ||
		    (candidate->is_next && wait->hold->dir.driver_count) ||
		    (candidate->occupied && !candidate->follows) ||
		    (candidate->disabled &&
		     !gpulock_is_disabled(&wait->hold->dir, candidate->claim->scope.key)))
			return false;
		if (!is_usable(candidate) || !wait->facts.needed || candidate->ahead == confirmed)
			continue;
		state = gpulock_ticket_state(&wait->hold->dir, candidate->ahead);
		if (!defers_to(&wait->seat, state))
			return false;
		confirmed = candidate->ahead;
	}
	return true;
}

/*
 * Another thread that holds a lock may be waiting for this one, or may just be busy, and only time
 * tells. Threads that kept passing on each other's locks would starve everyone else, so a lock that
 * was itself won out of turn gets the time in which such locks have always ended.
 */
static unsigned int ticks_for_threads(void)
{
	return TICKS_FOR_THREADS + (gpulock_hold_any_out_of_turn()
					    ? 2 * (unsigned int)(gpulock_hold_longest() / TICK)
					    : 0);
}

/* In a long queue, someone has left from just ahead of it, and others are still ahead. */
static bool is_bystander(const struct wait *wait)
{
	if (!wait->rung || wait->ticked || wait->seat.table.taken_count <= SHORT_QUEUE ||
	    wait->seat.row.front || wait->seat.row.flags & ROW_HELD_UP || wait->starter != NOBODY)
		return false;
	for_each_candidate (candidate, &wait->facts)
		if (candidate->watches)
			return false;
	return true;
}

static int observe_turn(struct wait *wait)
{
	int ret = gpulock_seat_find_turn(&wait->seat, wait->deadline, &wait->watch);
	bool rivals = wait->facts.rivals, holds;

	wait->facts.at_front = is_at_front(wait);
	wait->facts.bystander = is_bystander(wait);
	for_each_candidate (candidate, &wait->facts) {
		/* A nice request lets everyone go first, whenever they came. */
		int elsewhere = ret ? 0
				    : gpulock_turn_is_elsewhere(
					      &wait->hold->dir, candidate->scope_id,
					      wait->facts.nice ? NEVER : wait->queued.uptime);

		ret = elsewhere < 0 ? elsewhere : ret;
		rivals |= candidate->promised_elsewhere = elsewhere;
	}
	holds = rivals && gpulock_hold_any();
	for_each_candidate (candidate, &wait->facts)
		candidate->may_pass |= holds;
	wait->facts.ticks_to_pass =
		holds && !wait->ancestry.within_count && !gpulock_hold_any_in_thread()
			? ticks_for_threads()
			: 0;
	if (ret || !wait->seat.has_overtaken)
		return ret;
	/* Join again at the back, flagged so that those whom it thereby falls behind follow. */
	gpulock_seat_quit(&wait->seat);
	wait->seat.row.flags |= ROW_RESTORED;
	return -EAGAIN;
}

bool gpulock_observe_filler(const struct wait *wait, const struct candidate *candidate)
{
	struct roster roster = { .brief = true };
	struct fill firm = { 0 };
	bool any = false;

	gpulock_roster_add_holders(&roster, &wait->hold->dir, candidate->claim->scope.key);
	for_each_holder (holder, &roster.queue) {
		if (roster.queue.scopes[holder->scope].id != candidate->scope_id)
			continue;
		any |= holder->yields;
		firm.holders += !holder->yields;
		firm.weight += holder->yields ? 0 : holder->weight;
	}
	gpulock_roster_free(&roster);
	return any && fill_admits(firm, candidate->weight);
}

static int observe_fill(struct wait *wait, struct candidate *candidate)
{
	struct occupancy occupancy;
	int ret = gpulock_claim_look(candidate->claim, &occupancy,
				     candidate->watches ? &wait->watch : NULL);

	if (ret && ret != -EBUSY)
		return ret;
	if (candidate->watches && is_queued(&wait->seat))
		gpulock_claim_watch_all(candidate->claim, &occupancy, &wait->watch);
	candidate->fill = occupancy.fill;
	candidate->has_filler =
		ret && !wait->facts.nice &&
		(candidate->may_pass || (wait->facts.needed > 1 && asks_driver(wait))) &&
		gpulock_observe_filler(wait, candidate);
	/* Endless filler on a kept card must not hide a deadlock. */
	if (ret && !candidate->has_filler)
		candidate->unused_ticks = 0;
	/* After a look at the driver, this is the second time in one attempt. */
	else if (!(candidate->known & FACT_OUTSIDERS))
		candidate->unused_ticks += wait->ticked;
	candidate->known |= FACT_FILL;
	return 0;
}

/*
 * If someone has taken a candidate since we saw it free, the plan lets nobody start there, and so
 * shows nobody before us. That holder may be gone again by the time that we claim it.
 */
static void notice_newcomers(struct wait *wait, struct candidate *candidate)
{
	struct fill fill = { 0 };

	if (!(candidate->known & FACT_FILL) || candidate->claim->scope.within.depth ||
	    !fill_admits(candidate->fill, candidate->weight))
		return;
	for (size_t i = 0; i < wait->rivals.holder_count; i++) {
		const struct roster_entry *entry = &wait->rivals.holders[i];

		if (entry->lingering || entry->depth ||
		    strcmp(entry->key, candidate->claim->scope.key))
			continue;
		fill.holders++;
		fill.weight += entry->weight;
	}
	if (!fill_admits(fill, candidate->weight))
		candidate->lost = wait->watch.blind = true;
}

int gpulock_observe_queue(struct wait *wait, bool whole)
{
	const struct inventory *inventory = &wait->lock->inventory;
	const char *keys[MAX_DEVICES];
	struct ticket *self = gpulock_own_ticket(wait, true);
	size_t count;
	int ret;

	if (wait->facts.for_devices && !(wait->facts.known & FACT_POLICY))
		wait->facts.policy = gpulock_settings_policy(&wait->hold->dir);
	count = wait->facts.policy.fair ? inventory->count : 0;
	for (size_t i = 0; i < count; i++)
		keys[i] = inventory->devices[i].id;
	if (!self)
		return failure_memory();
	gpulock_roster_free(&wait->rivals);
	ret = gpulock_seat_gather(&wait->seat, self, keys, count, whole, &wait->rivals);
	free(self);
	for_each_candidate (candidate, &wait->facts)
		if (!whole)
			notice_newcomers(wait, candidate);
	wait->facts.queue = &wait->rivals.queue;
	wait->facts.self = gpulock_queue_find_waiter(wait->facts.queue, place_of(&wait->seat));
	return ret;
}

static void set_other_threads_apart(struct wait *wait)
{
	struct queue *queue = &wait->everyone.queue;
	unsigned int ticks = ticks_for_threads();

	for_each_candidate (candidate, &wait->facts)
		if (candidate->unused_ticks >= ticks)
			return;
	for (size_t i = 0; i < queue->holder_count; i++)
		queue->holders[i].independent =
			gpulock_hold_is_other_threads(queue->holders[i].inside);
}

static int observe_everyone(struct wait *wait)
{
	int ret = gpulock_roster_read_in(&wait->hold->dir, NULL, 0, &wait->everyone);

	wait->facts.everyone = &wait->everyone.queue;
	wait->facts.everyone->partial |= gpulock_hold_any_outside(&wait->hold->dir);
	/* There is no telling what a waiter in another directory is part of. */
	for (size_t i = 0; i < wait->everyone.queue.scope_count; i++)
		wait->everyone.queue.partial |= gpulock_turn_is_elsewhere(
			&wait->hold->dir, wait->everyone.queue.scopes[i].id, NEVER);
	set_other_threads_apart(wait);
	wait->facts.self_among_everyone =
		gpulock_queue_find_waiter(wait->facts.everyone, place_of(&wait->seat));
	return ret;
}

int gpulock_observe(struct wait *wait, const struct decision *decision)
{
	int ret = 0;

	wait->facts.known |= decision->fact;
	switch (decision->fact) {
	case FACT_TURN:
		return observe_turn(wait);
	case FACT_FILL:
		for (size_t i = 0; !ret && i < decision->count; i++)
			ret = observe_fill(wait, decision->candidates[i]);
		return ret;
	case FACT_OUTSIDERS:
		return gpulock_observe_outsiders(wait, decision);
	case FACT_POLICY:
		wait->facts.policy = gpulock_settings_policy(&wait->hold->dir);
		return 0;
	case FACT_QUEUE:
		return gpulock_observe_queue(wait, false);
	default:
		return observe_everyone(wait);
	}
}
