// SPDX-License-Identifier: MIT
/* What a contender does in the lock directory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wait/contender.h"

#define ECHO_TIME (100 * MILLISECOND)
/* Waiters that wake together find the caches warm, which halves the cost of a tick. */
#define TICK_GRID (TICK / 20)
#define THOROUGH_TICKS 4 /* in a long queue, one in so many is */

static int by_key(const void *first, const void *second)
{
	const struct candidate *const *a = first, *const *b = second;

	return strcmp((*a)->claim->scope.key, (*b)->claim->scope.key);
}

static void start_patience(struct contender *c, const struct waiter *waiter)
{
	const struct lineup *lineup = c->board.lineup;

	if (lineup->policy.fair && waiter->at_front && !waiter->front_since)
		gpulock_table_write_front(&c->position.table, waiter->place, lineup->now);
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
	/* One who waits alone reads no lineup, so it is for whoever passes it to do this. */
	for (size_t i = 0; c->planned && i < c->board.lineup->waiter_count; i++)
		start_patience(c, &c->board.lineup->waiters[i]);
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
	const struct lineup *lineup = c->board.lineup;
	int64_t now = gpulock_clock_now();
	/* Two who disagree would otherwise wake each other without end. */
	bool echo = c->watch.nudged && now - c->last_nudge < ECHO_TIME;

	for (size_t i = 0; i < lineup->waiter_count; i++) {
		const struct waiter *waiter = &lineup->waiters[i];

		start_patience(c, waiter);
		if (!waiter->goes || waiter == c->board.self || waiter->by_marks ||
		    (echo && waiter->place == c->last_nudged))
			continue;
		gpulock_ticket_nudge(&c->hold->dir, waiter->place);
		c->last_nudged = waiter->place;
		c->last_nudge = now;
	}
}

/* Joining again, with the same number, drops its marks and wakes those who wait behind it. */
static int stand_aside(struct contender *c)
{
	int ret = c->stood_aside || !is_queued(&c->position) ? 0 : gpulock_act_join(c);

	c->stood_aside = true;
	return ret == -EAGAIN ? 0 : ret;
}

int gpulock_act_wait(struct contender *c, const struct decision *decision)
{
	int64_t starter = c->board.policy.fair ? decision->reason.starter : NOBODY;
	bool watches = false;

	c->reason = decision->reason;
	if (starter != c->yielding_to)
		c->yielding_since = gpulock_clock_now();
	c->yielding_to = starter;
	gpulock_queue_publish(&c->position, decision->reason.held_up ? ROW_HELD_UP : 0);
	if (decision->reason.obstacle == OBSTACLE_DISABLED)
		return stand_aside(c);
	c->stood_aside = false;
	if (decision->planned)
		dispatch(c);
	for_each_candidate (candidate, &c->board)
		watches |= candidate->watches;
	return watches && is_queued(&c->position) ? gpulock_queue_mark(&c->position) : 0;
}

/* The waiter that came first for a pool, among those that have rows. */
static int64_t watcher_of(const struct board *board, uint64_t scope)
{
	const struct lineup *lineup = board->lineup;
	int64_t first = NEVER;

	for (const struct waiter *waiter = lineup->waiters;
	     waiter < lineup->waiters + lineup->waiter_count; waiter++) {
		if (waiter == board->self || waiter->place >= first || waiter->stopped ||
		    waiter->by_marks || waiter->nice)
			continue;
		for_each_ask (ask, lineup, waiter)
			if (lineup->pools[ask->pool].scope == scope)
				first = waiter->place;
	}
	return first;
}

void gpulock_act_announce(const struct contender *c)
{
	int64_t told = NEVER;

	for_each_candidate (candidate, &c->board) {
		int64_t watcher = c->planned && candidate->claim->stamped
					  ? watcher_of(&c->board, candidate->scope)
					  : NEVER;

		if (watcher != NEVER && watcher != told)
			gpulock_ticket_nudge(&c->hold->dir, told = watcher);
	}
}

int gpulock_act_join(struct contender *c)
{
	struct ticket_text text;

	gpulock_observe_self(c, false, &text);
	text.ties = *gpulock_observe_ties(c);
	text.ties.known &= text.ties.parent_count < MAX_TIES;
	/* A new seat is a new place, with other waiters ahead than those that were watched. */
	gpulock_watch_clear(&c->watch);
	c->kind = c->position.row.kind;
	return gpulock_queue_join(&c->position, &text);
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
		c->position.ticket.lenient_until = now + TICKET_LIFE;
	c->was_late = late;
	c->next_tick = (now + TICK) / TICK_GRID * TICK_GRID;
	c->light = ++c->ticks % THOROUGH_TICKS && c->position.table.taken_count > SHORT_QUEUE;
	ret = is_queued(&c->position) ? gpulock_queue_refresh(&c->position, !c->light) : 0;
	if (ret == -EAGAIN)
		ret = gpulock_act_join(c);
	return ret == -EAGAIN ? 0 : ret;
}
