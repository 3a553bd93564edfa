// SPDX-License-Identifier: MIT
/*
 * The order of service. Waiters fall into bands, and within a band the one whose user will have
 * used least goes first, then the one that came first. The arrival policy counts no use.
 */

#include "format/history_line.h"
#include "policy/queue.h"

#define PATIENCES_TO_OVERDUE 60

/* Counted from its arrival, all of a long backlog would be overdue, and use would not matter. */
bool gpulock_is_overdue(const struct policy *policy, int64_t oldest_for)
{
	return policy->fair && oldest_for >= PATIENCES_TO_OVERDUE * policy->patience;
}

int64_t gpulock_arrival_order(bool nice, int64_t place)
{
	return nice ? LAST_PLACE + 1 + place : place;
}

bool gpulock_has_overtaken(const struct row *own, int64_t own_place, const struct row *other,
			   int64_t other_place)
{
	return other->flags & ROW_RESTORED && own_place < other_place &&
	       row_since_ms(other) < row_since_ms(own);
}

unsigned int gpulock_needed(unsigned int count, bool all, bool force, size_t listed,
			    const bool *disabled, bool *usable)
{
	unsigned int found = 0;

	for (size_t i = 0; i < listed; i++)
		found += usable[i] = force || !disabled[i];
	if (all)
		return found;
	return found < count ? 0 : count;
}

/* Moves the usable wants to the front. A waiter with too few has none, and so holds up nobody. */
static void leave_out_unusable(struct queue *queue, struct waiter *waiter)
{
	struct want *wants = queue->wants + waiter->first_want;
	bool disabled[MAX_KEYS], usable[MAX_KEYS];
	unsigned int left = 0;

	for (unsigned int i = 0; i < waiter->listed; i++)
		disabled[i] = queue->scopes[wants[i].scope].disabled;
	waiter->needed = gpulock_needed(waiter->count, waiter->all, waiter->force, waiter->listed,
					disabled, usable);
	for (unsigned int i = 0; i < waiter->listed; i++)
		left += usable[i] &= !(waiter->cedes & wants[i].bit);
	if (left < waiter->needed)
		waiter->needed = 0;
	waiter->want_count = 0;
	for (unsigned int i = 0; waiter->needed && i < waiter->listed; i++) {
		struct want want = wants[i];

		if (!usable[i])
			continue;
		wants[i] = wants[waiter->want_count];
		wants[waiter->want_count++] = want;
	}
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
		for_each_holder (holder, queue) {
			int64_t charged = MAX(queue->now - holder->since - holder->uncharged, 0);

			if (holder->uid == usage->uid && queue->scopes[holder->scope].is_device)
				usage->with_running +=
					use_of(MIN(holder->weight, WEIGHT_WHOLE), charged);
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

	count_running_jobs(queue);
	for (size_t i = 0; i < queue->waiter_count; i++) {
		struct waiter *waiter = &queue->waiters[i];
		bool last;

		leave_out_unusable(queue, waiter);
		last = waiter->nice || !waiter->needed;
		waiter->rank = (struct rank){ .arrival = gpulock_arrival_order(last, waiter->place),
					      .band = last ? BAND_LAST : BAND_PLAIN };
		waiter->keeps = true;
		if (!policy->fair || waiter->nice || !wants_a_device(queue, waiter))
			continue;
		waiter->rank.band = BAND_OVERDUE;
		if (waiter->overdue)
			continue;
		waiter->rank.band = BAND_BY_USE;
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
	int by_arrival = (a->rank.arrival > b->rank.arrival) - (a->rank.arrival < b->rank.arrival);

	if (a->rank.band == BAND_LAST || b->rank.band == BAND_LAST)
		return by_arrival;
	if (a->rank.band != b->rank.band)
		return a->rank.band < b->rank.band ? -1 : 1;
	if (a->rank.use != b->rank.use)
		return a->rank.use < b->rank.use ? -1 : 1;
	if ((a->rank.use < a->rank.own_use) != (b->rank.use < b->rank.own_use))
		return a->rank.use < a->rank.own_use ? -1 : 1;
	if (a->rank.own_use != b->rank.own_use)
		return a->rank.own_use < b->rank.own_use ? -1 : 1;
	return by_arrival;
}
