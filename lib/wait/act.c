// SPDX-License-Identifier: MIT
/* Acting on a decision: taking the keys, or waking those who may go first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lock/turns.h"
#include "wait/steps.h"

#define ECHO_TIME (100 * MILLISECOND)

static int by_key(const void *first, const void *second)
{
	const struct candidate *const *a = first, *const *b = second;

	return strcmp((*a)->claim->scope.key, (*b)->claim->scope.key);
}

static void start_patience(struct wait *wait, const struct waiter *waiter)
{
	const struct queue *queue = wait->facts.queue;

	if (queue->policy.fair && waiter->at_front && !waiter->front_since)
		gpulock_table_write_front(
			&wait->seat.table, waiter->place,
			queue->now - gpulock_ticket_clock_jump(&wait->hold->dir,
							       SEAT_OF(waiter->place)));
}

int gpulock_act_take(struct wait *wait, struct decision *decision)
{
	struct hold *hold = wait->hold;
	struct moment now = gpulock_moment_now();
	char cause[MESSAGE_SIZE];
	int ret = 0, dropped;

	/* In the order of their keys, so that two requests collide on the first. */
	qsort(decision->candidates, decision->count, sizeof(struct candidate *), by_key);
	wait->planned = decision->planned;
	/* A lone waiter never plans, so whoever passes it has to note that it is at the front. */
	for (size_t i = 0; wait->planned && i < wait->facts.queue->waiter_count; i++)
		start_patience(wait, &wait->facts.queue->waiters[i]);
	hold->taken = gpulock_clock_now();
	hold->out_of_turn = wait->facts.deadlocked;
	hold->record.began = now;
	hold->record.until = now.uptime + SIGHTING_MS;
	hold->record.since = now.date / 1000;
	hold->record.waited_ms = now.uptime - wait->queued.uptime;
	hold->record.yield = wait->facts.filler ? now.uptime + TICKET_LIFE / MILLISECOND : 0;
	hold->record.ends_ms = wait->request->limit_ms ? now.date + wait->request->limit_ms : 0;
	hold->record.kill_after_ms = wait->request->kill_after_ms;
	/* Until the job exists the record must hold nothing, as it would if it named us. */
	if (wait->request->for_job)
		hold->record.process.pid_ns = 0;
	for (size_t i = 0; !ret && i < decision->count; i++) {
		struct claim *claim = decision->candidates[i]->claim;

		ret = gpulock_claim_take(claim, &hold->record, &wait->watch);
		decision->candidates[i]->lost = ret;
	}
	if (!ret)
		return 0;
	snprintf(cause, sizeof(cause), "%s", gpulock_message());
	dropped = gpulock_claim_drop(hold->claims, hold->count);
	return dropped ? dropped : failure(-ret, "%s", cause);
}

/* Wakes those whom the plan lets go, and starts the patience of those at the front. */
static void wake_starters(struct wait *wait)
{
	const struct queue *queue = wait->facts.queue;
	int64_t now = gpulock_clock_now();
	/* Two waiters that each think the other may go would otherwise wake each other for ever. */
	bool echo = wait->watch.nudged && now - wait->last_nudge < ECHO_TIME;

	for (size_t i = 0; i < queue->waiter_count; i++) {
		const struct waiter *waiter = &queue->waiters[i];

		start_patience(wait, waiter);
		if (!waiter->goes || waiter == wait->facts.self ||
		    (echo && waiter->place == wait->last_nudged))
			continue;
		gpulock_ticket_nudge(&wait->hold->dir, waiter->place);
		wait->last_nudged = waiter->place;
		wait->last_nudge = now;
	}
}

/* Joining again, with the same number, wakes those who wait behind it. */
static int wake_followers(struct wait *wait)
{
	int ret = gpulock_join(wait);

	/* Joining clears the watch, so look again soon. */
	wait->watch.blind = true;
	return ret == -EAGAIN ? 0 : ret;
}

/* Its turn in other directories. Failing to show it costs only fairness. */
static void show_turn(struct wait *wait)
{
	uint64_t scopes[MAX_KEYS];
	size_t count = 0;

	for_each_candidate (candidate, &wait->facts) {
		if (candidate->is_next && wait->request->timeout_ms)
			scopes[count++] = candidate->scope_id;
		wait->watch.blind |= candidate->promised_elsewhere && candidate->blocker == NOBODY;
	}
	gpulock_turn_show(&wait->hold->dir, scopes, count, wait->queued.uptime);
}

int gpulock_act_wait(struct wait *wait, const struct decision *decision)
{
	int64_t starter = wait->facts.policy.fair ? decision->reason.starter : NOBODY;
	bool disabled = decision->reason.obstacle == OBSTACLE_DISABLED, steps_back;
	unsigned int state;

	show_turn(wait);
	wait->reason = decision->reason;
	if (starter != wait->starter)
		wait->starter_since = gpulock_clock_now();
	wait->starter = starter;
	state = (decision->reason.held_up ? ROW_HELD_UP : 0) |
		(decision->reason.crowded ? ROW_CROWDED : 0);
	steps_back = gpulock_seat_publish(&wait->seat, ROW_OBSTACLES, state);
	if (decision->planned)
		wake_starters(wait);
	steps_back |= disabled && !wait->stood_aside;
	wait->stood_aside = disabled;
	return steps_back && is_queued(&wait->seat) ? wake_followers(wait) : 0;
}

/* The waiter that came first for a scope. */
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

void gpulock_act_announce(const struct wait *wait)
{
	int64_t told = NEVER;

	for_each_candidate (candidate, &wait->facts) {
		int64_t watcher = wait->planned && candidate->claim->stamped
					  ? watcher_of(&wait->facts, candidate->scope_id)
					  : NEVER;

		if (watcher != NEVER && watcher != told)
			gpulock_ticket_nudge(&wait->hold->dir, told = watcher);
	}
}
