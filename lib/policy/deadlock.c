// SPDX-License-Identifier: MIT
/*
 * Finding a circle of waits. A holder is taken to leave sooner or later, unless part of its job is
 * waiting. Whoever can be served on that assumption is struck off, and the rest are stuck.
 */
#include "policy/lineup.h"

static bool is_process_of(const struct holder *holder, pid_t pid)
{
	return pid == holder->pid || pid == holder->keeper;
}

/* `unseen` is the answer where there is no telling. */
static bool is_part_of(const struct identity *waiter, const struct holder *holder, bool unseen)
{
	const struct ties *ties = &waiter->ties;

	if (!holder->pid)
		return false;
	for (unsigned int i = 0; i < ties->within_count; i++)
		if (ties->within[i] == holder->inside)
			return true;
	if (waiter->pid_ns != holder->pid_ns)
		return unseen;
	for (unsigned int i = 0; i < ties->parent_count; i++)
		if (is_process_of(holder, ties->parents[i]))
			return true;
	return is_process_of(holder, waiter->pid) || (unseen && !ties->known);
}

/* Others may be part of any job that we cannot see into. What we hold ourselves, we know. */
static bool waits_for(const struct lineup *lineup, const struct holder *holder,
		      const struct waiter *waiter, const struct waiter *self)
{
	return waiter->stuck &&
	       is_part_of(&lineup->identities[waiter->identity], holder, waiter != self);
}

/* Leaves in the pools only those holders that wait for a stuck waiter. */
static void find_stuck_holders(struct lineup *lineup, const struct waiter *self)
{
	for (size_t i = 0; i < lineup->pool_count; i++)
		lineup->pools[i].notes = (struct pool_notes){ 0 };
	for (size_t i = 0; i < lineup->holder_count; i++)
		lineup->holders[i].stuck = lineup->holders[i].reached = false;
	for (size_t i = lineup->holder_count; i--;) {
		struct holder *holder = &lineup->holders[i];

		for (size_t j = 0; !holder->stuck && j < lineup->waiter_count; j++)
			holder->stuck = waits_for(lineup, holder, &lineup->waiters[j], self);
		if (!holder->stuck)
			continue;
		lineup->pools[holder->pool].notes.fill.holders++;
		lineup->pools[holder->pool].notes.fill.weight += holder->weight;
		if (holder->parent != NO_INDEX)
			lineup->holders[holder->parent].stuck = true;
	}
}

/* One that waits for outsiders may wait for any process. Release 1.0.0 does not say if it does. */
static bool is_inscrutable(const struct waiter *waiter)
{
	return waiter->held_up || (waiter->by_marks && waiter->verdict == VERDICT_STARTS);
}

/* False if nobody more could be served. */
static bool strike_off_waiters(struct lineup *lineup)
{
	bool progress = false;

	for (size_t i = 0; i < lineup->waiter_count; i++) {
		struct waiter *waiter = &lineup->waiters[i];
		unsigned int available = 0;

		if (!waiter->stuck)
			continue;
		for_each_ask (ask, lineup, waiter)
			available += !lineup->pools[ask->pool].notes.kept_for &&
				     fill_admits(lineup->pools[ask->pool].notes.fill, ask->weight);
		waiter->stuck = available < waiter->needed || is_inscrutable(waiter);
		progress |= !waiter->stuck;
		if (waiter->stuck)
			for_each_ask (ask, lineup, waiter)
				lineup->pools[ask->pool].notes.kept_for = waiter;
	}
	return progress;
}

/* A waiter waits for the stuck ones before it in its pools. */
static void reach_earlier_waiters(struct lineup *lineup)
{
	for (size_t i = lineup->waiter_count; i--;) {
		struct waiter *waiter = &lineup->waiters[i];

		for_each_ask (ask, lineup, waiter)
			waiter->reached |=
				waiter->stuck && lineup->pools[ask->pool].notes.reached_before > i;
		if (!waiter->reached)
			continue;
		for_each_ask (ask, lineup, waiter) {
			struct pool_notes *pool = &lineup->pools[ask->pool].notes;

			pool->reached_before = MAX(pool->reached_before, i + 1);
		}
	}
}

/* The next stuck holder that those reached so far wait for, or NULL. */
static struct holder *reach_holder(struct lineup *lineup)
{
	for (size_t i = 0; i < lineup->holder_count; i++) {
		struct holder *holder = &lineup->holders[i];

		if (holder->stuck && !holder->reached &&
		    (lineup->pools[holder->pool].notes.reached_before ||
		     (holder->parent != NO_INDEX && lineup->holders[holder->parent].reached))) {
			holder->reached = true;
			return holder;
		}
	}
	return NULL;
}

/* Someone who is merely stuck behind the deadlock of others cannot end it by passing. */
static bool leads_back(struct lineup *lineup, struct waiter *self)
{
	const struct holder *holder;

	self->reached = true;
	reach_earlier_waiters(lineup);
	while ((holder = reach_holder(lineup))) {
		if (waits_for(lineup, holder, self, self))
			return true;
		for (size_t i = 0; i < lineup->waiter_count; i++)
			lineup->waiters[i].reached |=
				waits_for(lineup, holder, &lineup->waiters[i], self);
		reach_earlier_waiters(lineup);
	}
	for (size_t i = 0; i < lineup->waiter_count; i++)
		if (lineup->waiters[i].reached && is_inscrutable(&lineup->waiters[i]))
			return true;
	return false;
}

bool gpulock_is_deadlocked(struct lineup *lineup, struct waiter *self)
{
	if (!self || lineup->partial || !lineup->identities[self->identity].ties.known)
		return true;
	for (size_t i = 0; i < lineup->waiter_count; i++) {
		lineup->waiters[i].stuck = !stands_aside(&lineup->waiters[i]);
		lineup->waiters[i].reached = false;
	}
	do
		find_stuck_holders(lineup, self);
	while (strike_off_waiters(lineup));
	return self->stuck && leads_back(lineup, self);
}
