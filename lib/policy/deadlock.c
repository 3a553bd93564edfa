// SPDX-License-Identifier: MIT
/*
 * Finding a circle of waits. A holder is taken to leave sooner or later, unless part of its job is
 * waiting. Whoever can be served on that assumption is struck off, and the rest are stuck.
 */
#include "policy/queue.h"

static bool is_process_of(const struct holder *holder, pid_t pid)
{
	return pid == holder->pid || pid == holder->keeper;
}

bool gpulock_is_part_of(const struct ancestry *ancestry, const struct holder *holder, bool unseen)
{
	for (unsigned int i = 0; i < ancestry->within_count; i++)
		if (ancestry->within[i] == holder->inside)
			return true;
	if (!holder->pid || holder->independent)
		return false;
	if (ancestry->pid_ns != holder->pid_ns)
		return unseen;
	for (unsigned int i = 0; i < ancestry->parent_count; i++)
		if (is_process_of(holder, ancestry->parents[i]))
			return true;
	return is_process_of(holder, ancestry->pid) || (unseen && !ancestry->known);
}

/* Where there is no telling, another waiter is taken to be part of the job, and we are not. */
static bool waits_for(const struct holder *holder, const struct waiter *waiter,
		      const struct waiter *self)
{
	return waiter->stuck && gpulock_is_part_of(waiter->ancestry, holder, waiter != self);
}

/* Leaves in the scopes only those holders that wait for a stuck waiter. */
static void find_stuck_holders(struct queue *queue, const struct waiter *self)
{
	for (size_t i = 0; i < queue->scope_count; i++)
		queue->scopes[i].notes = (struct scope_notes){ 0 };
	for_each_holder (holder, queue)
		holder->stuck = holder->reached = false;
	for (size_t i = queue->holder_count; i--;) {
		struct holder *holder = &queue->holders[i];

		for (size_t j = 0; !holder->stuck && j < queue->waiter_count; j++)
			holder->stuck = waits_for(holder, &queue->waiters[j], self);
		if (!holder->stuck)
			continue;
		queue->scopes[holder->scope].notes.fill.holders++;
		queue->scopes[holder->scope].notes.fill.weight += holder->weight;
		if (holder->parent != NO_INDEX)
			queue->holders[holder->parent].stuck = true;
	}
}

/* False if nobody more could be served. */
static bool strike_off_waiters(struct queue *queue)
{
	bool progress = false;

	for (size_t i = 0; i < queue->waiter_count; i++) {
		struct waiter *waiter = &queue->waiters[i];
		unsigned int available = 0;

		if (!waiter->stuck)
			continue;
		for_each_want (want, queue, waiter)
			available +=
				!queue->scopes[want->scope].notes.kept_for &&
				fill_admits(queue->scopes[want->scope].notes.fill, want->weight);
		/* An outsider may be anyone, so a waiter that is held up by one counts as stuck. */
		waiter->stuck = available < waiter->needed || waiter->held_up;
		progress |= !waiter->stuck;
		if (waiter->stuck)
			for_each_want (want, queue, waiter)
				queue->scopes[want->scope].notes.kept_for = waiter;
	}
	return progress;
}

/* A waiter waits for the stuck ones before it in its scopes. */
static void reach_earlier_waiters(struct queue *queue)
{
	for (size_t i = queue->waiter_count; i--;) {
		struct waiter *waiter = &queue->waiters[i];

		for_each_want (want, queue, waiter)
			waiter->reached |= waiter->stuck &&
					   queue->scopes[want->scope].notes.reached_before > i;
		if (!waiter->reached)
			continue;
		for_each_want (want, queue, waiter) {
			struct scope_notes *scope = &queue->scopes[want->scope].notes;

			scope->reached_before = MAX(scope->reached_before, i + 1);
		}
	}
}

/* The next stuck holder that those reached so far wait for, or NULL. */
static struct holder *reach_holder(struct queue *queue)
{
	for_each_holder (holder, queue) {
		if (holder->stuck && !holder->reached &&
		    (queue->scopes[holder->scope].notes.reached_before ||
		     (holder->parent != NO_INDEX && queue->holders[holder->parent].reached))) {
			holder->reached = true;
			return holder;
		}
	}
	return NULL;
}

/* Someone who is merely stuck behind the deadlock of others cannot end it by passing. */
static bool leads_back(struct queue *queue, struct waiter *self)
{
	const struct holder *holder;

	self->reached = true;
	reach_earlier_waiters(queue);
	while ((holder = reach_holder(queue))) {
		if (waits_for(holder, self, self))
			return true;
		for (size_t i = 0; i < queue->waiter_count; i++)
			queue->waiters[i].reached |= waits_for(holder, &queue->waiters[i], self);
		reach_earlier_waiters(queue);
	}
	for (size_t i = 0; i < queue->waiter_count; i++)
		if (queue->waiters[i].reached && queue->waiters[i].held_up)
			return true;
	return false;
}

bool gpulock_is_deadlocked(struct queue *queue, struct waiter *self)
{
	if (!self || queue->partial || !self->ancestry->known)
		return true;
	for (size_t i = 0; i < queue->waiter_count; i++) {
		queue->waiters[i].stuck = !stands_aside(&queue->waiters[i]);
		queue->waiters[i].reached = false;
	}
	do
		find_stuck_holders(queue, self);
	while (strike_off_waiters(queue));
	return self->stuck && leads_back(queue, self);
}
