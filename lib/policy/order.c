// SPDX-License-Identifier: MIT
/*
 * The order of service. Waiters fall into bands, and within a band the one whose user will have
 * used least goes first, then the one that came first. The arrival policy counts no use.
 */
#include <limits.h>

#include "format/history_line.h"
#include "policy/queue.h"

/* After so many times the patience, a waiter goes before all who came later. */
#define OVERDUE 60

/* One that cannot do without a disabled device asks for nothing meanwhile, and holds up nobody. */
static void leave_out_disabled(struct queue *queue, struct waiter *waiter, bool any)
{
	struct want *wants = queue->wants + waiter->first_want;
	unsigned int usable = any && !waiter->force ? 0 : waiter->listed;

	for (unsigned int i = usable; i < waiter->listed; i++) {
		struct want want = wants[i];

		if (queue->scopes[want.scope].disabled)
			continue;
		wants[i] = wants[usable];
		wants[usable++] = want;
	}
	waiter->needed = needed_of(waiter->asked, waiter->all, usable);
	waiter->want_count = waiter->needed ? usable : 0;
}

static bool wants_a_device(const struct queue *queue, const struct waiter *waiter)
{
	for_each_want (want, queue, waiter)
		if (queue->scopes[want->scope].is_device)
			return true;
	return false;
}

static void count_running_jobs(struct queue *queue)
{
	for (size_t i = 0; i < queue->usage_count; i++) {
		struct usage *usage = &queue->usages[i];

		usage->with_running = usage->use;
		for (size_t j = 0; j < queue->holder_count; j++) {
			const struct holder *holder = &queue->holders[j];

			if (holder->uid == usage->uid && queue->scopes[holder->scope].is_device)
				usage->with_running += use_of(MIN(holder->weight, WEIGHT_WHOLE),
							      queue->now - holder->since);
		}
	}
}

static uint32_t size_of(const struct queue *queue, const struct waiter *waiter)
{
	return waiter->needed * MIN(queue->wants[waiter->first_want].weight, WEIGHT_WHOLE);
}

/* Counting the request itself lets short jobs through, and rewards those who declare a limit. */
static double projected_use(const struct queue *queue, const struct waiter *waiter)
{
	double use = (double)size_of(queue, waiter) / WEIGHT_WHOLE *
		     (double)(waiter->duration ? waiter->duration : queue->policy.patience);

	for (size_t i = 0; i < queue->usage_count; i++)
		if (queue->usages[i].uid == waiter->uid)
			use += queue->usages[i].with_running;
	return use;
}

/*
 * A waiter of release 1.0.0 waits for everyone who came before it. One of those who let it go first
 * would deadlock with it, so it divides the queue: all of them are in earlier bands than it is.
 */
static unsigned int old_waiters_up_to(const struct queue *queue, int64_t place)
{
	unsigned int count = 0;

	for (size_t i = 0; i < queue->waiter_count; i++)
		count += queue->waiters[i].by_marks && !stands_aside(&queue->waiters[i]) &&
			 queue->waiters[i].place <= place;
	return count;
}

/*
 * Cards that are kept for a job would be wasted on a smaller one, so it goes before all of those.
 * But a job at least as large can use them just as well, and takes the front if it has used less.
 */
static void outrank_smaller_jobs(const struct queue *queue, struct waiter *waiter)
{
	double least = waiter->rank.own_use;

	for (size_t i = 0; i < queue->waiter_count; i++) {
		const struct waiter *other = &queue->waiters[i];

		if (other->rank.band != waiter->rank.band || other->stopped ||
		    other->rank.own_use >= waiter->rank.own_use)
			continue;
		if (size_of(queue, other) >= size_of(queue, waiter))
			return;
		least = MIN(least, other->rank.own_use);
	}
	waiter->rank.use = least;
}

void gpulock_rank(struct queue *queue)
{
	const struct policy *policy = &queue->policy;
	bool any_disabled = false, any_old;

	for (size_t i = 0; i < queue->scope_count; i++)
		any_disabled |= queue->scopes[i].disabled;
	for (size_t i = 0; i < queue->waiter_count; i++)
		leave_out_disabled(queue, &queue->waiters[i], any_disabled);
	any_old = old_waiters_up_to(queue, LAST_PLACE);
	count_running_jobs(queue);
	for (size_t i = 0; i < queue->waiter_count; i++) {
		struct waiter *waiter = &queue->waiters[i];

		waiter->rank =
			(struct rank){ .band = waiter->nice || !waiter->needed ? UINT_MAX : 0 };
		waiter->keeps = true;
		if (!policy->fair || waiter->nice || !wants_a_device(queue, waiter))
			continue;
		waiter->rank.band = 1 + 2 * (any_old ? old_waiters_up_to(queue, waiter->place) : 0);
		if (waiter->by_marks || queue->now - waiter->since >= OVERDUE * policy->patience)
			continue;
		waiter->rank.band++;
		waiter->rank.use = waiter->rank.own_use = projected_use(queue, waiter);
		waiter->keeps =
			waiter->front_since && queue->now - waiter->front_since >= policy->patience;
	}
	for (size_t i = 0; i < queue->waiter_count; i++)
		if (queue->waiters[i].keeps && queue->waiters[i].rank.use)
			outrank_smaller_jobs(queue, &queue->waiters[i]);
}

int gpulock_compare_waiters(const void *first, const void *second)
{
	const struct waiter *a = first, *b = second;

	if (a->rank.band != b->rank.band)
		return a->rank.band < b->rank.band ? -1 : 1;
	if (a->rank.use != b->rank.use)
		return a->rank.use < b->rank.use ? -1 : 1;
	if ((a->rank.use < a->rank.own_use) != (b->rank.use < b->rank.own_use))
		return a->rank.use < a->rank.own_use ? -1 : 1;
	if (a->rank.own_use != b->rank.own_use)
		return a->rank.own_use < b->rank.own_use ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}
