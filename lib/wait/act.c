// SPDX-License-Identifier: MIT
/* What a contender does in the lock directory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wait/contender.h"

#define ECHO_TIME (100 * MILLISECOND)

static int by_key(const void *first, const void *second)
{
	const struct candidate *const *a = first, *const *b = second;

	return strcmp((*a)->claim->scope.key, (*b)->claim->scope.key);
}

static void start_patience(struct contender *c, const struct waiter *waiter)
{
	const struct queue *queue = c->facts.queue;

	if (queue->policy.fair && waiter->at_front && !waiter->front_since)
		gpulock_table_write_front(&c->seat.table, waiter->place, queue->now);
}

int gpulock_act_take(struct contender *c, struct decision *decision)
{
	struct hold *hold = c->hold;
	int64_t now = gpulock_clock_wall();
	char cause[MESSAGE_SIZE];
	int ret = 0, dropped;

	/* In the order of their keys, so that two contenders collide on the first. */
	qsort(decision->candidates, decision->count, sizeof(struct candidate *), by_key);
	c->planned = decision->planned;
	/* One who waits alone reads no queue, so it is for whoever passes it to do this. */
	for (size_t i = 0; c->planned && i < c->facts.queue->waiter_count; i++)
		start_patience(c, &c->facts.queue->waiters[i]);
	hold->record.since = now / SECOND;
	hold->record.ends_ms = c->terms->limit_ms ? now / MILLISECOND + c->terms->limit_ms : 0;
	hold->record.kill_after_ms = c->terms->kill_after_ms;
	/* A ticket needed to say who we are. The lock will not be ours for long. */
	if (c->terms->anonymous)
		hold->record.process.pid_ns = 0;
	for (size_t i = 0; !ret && i < decision->count; i++) {
		struct claim *claim = decision->candidates[i]->claim;

		ret = gpulock_claim_take(claim, &hold->record, &c->watch);
		decision->candidates[i]->lost = ret;
	}
	if (!ret)
		return 0;
	snprintf(cause, sizeof(cause), "%s", gpulock_message());
	dropped = gpulock_claim_drop(hold->claims, hold->count);
	return dropped ? dropped : failure(-ret, "%s", cause);
}

/* Wakes those whom the plan lets go, and starts the patience of those at the front. */
static void dispatch(struct contender *c)
{
	const struct queue *queue = c->facts.queue;
	int64_t now = gpulock_clock_now();
	/* Two who disagree would otherwise wake each other without end. */
	bool echo = c->watch.nudged && now - c->last_nudge < ECHO_TIME;

	for (size_t i = 0; i < queue->waiter_count; i++) {
		const struct waiter *waiter = &queue->waiters[i];

		start_patience(c, waiter);
		if (!waiter->goes || waiter == c->facts.self ||
		    (echo && waiter->place == c->last_nudged))
			continue;
		gpulock_ticket_nudge(&c->hold->dir, waiter->place);
		c->last_nudged = waiter->place;
		c->last_nudge = now;
	}
}

/* Joining again, with the same number, wakes those who wait behind it. */
static int stand_aside(struct contender *c)
{
	int ret = c->stood_aside || !is_queued(&c->seat) ? 0 : gpulock_act_join(c);

	c->stood_aside = true;
	return ret == -EAGAIN ? 0 : ret;
}

int gpulock_act_wait(struct contender *c, const struct decision *decision)
{
	int64_t starter = c->facts.policy.fair ? decision->reason.starter : NOBODY;

	c->reason = decision->reason;
	if (starter != c->yielding_to)
		c->yielding_since = gpulock_clock_now();
	c->yielding_to = starter;
	gpulock_seat_publish(&c->seat, decision->reason.held_up ? ROW_HELD_UP : 0);
	if (decision->reason.obstacle == OBSTACLE_DISABLED)
		return stand_aside(c);
	c->stood_aside = false;
	if (decision->planned)
		dispatch(c);
	return 0;
}

/* The waiter that came first for a scope, among those that have rows. */
static int64_t watcher_of(const struct facts *facts, uint64_t id)
{
	const struct queue *queue = facts->queue;
	int64_t first = NEVER;

	for (const struct waiter *waiter = queue->waiters;
	     waiter < queue->waiters + queue->waiter_count; waiter++) {
		if (waiter == facts->self || waiter->place >= first || waiter->stopped ||
		    waiter->nice)
			continue;
		for_each_want (want, queue, waiter)
			if (queue->scopes[want->scope].id == id)
				first = waiter->place;
	}
	return first;
}

void gpulock_act_announce(const struct contender *c)
{
	int64_t told = NEVER;

	for_each_candidate (candidate, &c->facts) {
		int64_t watcher = c->planned && candidate->claim->stamped
					  ? watcher_of(&c->facts, candidate->scope_id)
					  : NEVER;

		if (watcher != NEVER && watcher != told)
			gpulock_ticket_nudge(&c->hold->dir, told = watcher);
	}
}

int gpulock_act_join(struct contender *c)
{
	struct ticket *ticket = gpulock_observe_self(c, false);
	int ret;

	if (!ticket)
		return failure_memory();
	ticket->ancestry = *gpulock_observe_ancestry(c);
	ticket->ancestry.known &= ticket->ancestry.parent_count < MAX_ANCESTORS;
	gpulock_watch_clear(&c->watch);
	c->kind = c->seat.row.kind;
	ret = gpulock_seat_join(&c->seat, ticket);
	free(ticket);
	return ret;
}

int gpulock_act_tick(struct contender *c)
{
	int64_t now = gpulock_clock_now();
	bool late;
	int ret;

	c->ticked = now >= c->next_tick;
	if (!c->ticked)
		return 0;
	/* After a suspend, or on a swamped machine, those ahead are as late as we are. */
	late = now > c->next_tick + TICK;
	if (late && !c->was_late)
		c->seat.lenient_until = now + TICKET_LIFE;
	c->was_late = late;
	c->next_tick = now + TICK;
	ret = is_queued(&c->seat) ? gpulock_seat_refresh(&c->seat) : 0;
	if (ret == -EAGAIN)
		ret = gpulock_act_join(c);
	return ret == -EAGAIN ? 0 : ret;
}
