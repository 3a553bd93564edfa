// SPDX-License-Identifier: MIT
/*
 * Which filler gives way to a waiter. All that is in its way is told to leave, and then each job
 * that it can do without is spared: first those whose leaving frees least, and of those the oldest.
 * So few jobs go, and the youngest. Filler that is leaving already counts as gone.
 */
#include "policy/queue.h"

/* A waiter, and the wants that would have room but for filler. */
struct clearing {
	struct queue *queue;
	const struct waiter *waiter;
	const struct want **open;
	size_t count;
};

static struct fill sum(struct fill a, struct fill b)
{
	return (struct fill){ a.holders + b.holders, a.weight + b.weight };
}

void gpulock_set_stance(struct queue *queue, struct holder *holder, enum stance stance)
{
	struct scope_notes *scope = &queue->scopes[holder->scope].notes;
	struct fill *fills[] = { [STANCE_STAYS] = &(struct fill){ 0 },
				 [STANCE_WOULD_YIELD] = &scope->filler,
				 [STANCE_LEAVES] = &scope->leaving };

	fills[holder->stance]->holders--;
	fills[holder->stance]->weight -= holder->weight;
	holder->stance = stance;
	fills[stance]->holders++;
	fills[stance]->weight += holder->weight;
}

/* Ending the job that a waiter is part of would end the waiter too. */
static bool would_yield_to(const struct holder *holder, const struct waiter *waiter)
{
	return holder->stance == STANCE_WOULD_YIELD &&
	       !(waiter->ancestry && gpulock_is_part_of(waiter->ancestry, holder, false));
}

enum room gpulock_room_for(const struct queue *queue, const struct waiter *waiter,
			   const struct want *want)
{
	const struct scope_notes *scope = &queue->scopes[want->scope].notes;
	struct fill firm = scope->fill, staying = sum(firm, scope->filler);

	if (!fill_admits(firm, want->weight))
		return ROOM_NONE;
	if (fill_admits(sum(staying, scope->leaving), want->weight))
		return ROOM_NOW;
	if (waiter->nice)
		return ROOM_NONE;
	if (fill_admits(staying, want->weight))
		return ROOM_SOON;
	for_each_holder (holder, queue)
		if (holder->scope == want->scope && holder->stance == STANCE_WOULD_YIELD &&
		    !would_yield_to(holder, waiter))
			firm = sum(firm, (struct fill){ 1, holder->weight });
	return fill_admits(firm, want->weight) ? ROOM_IF_CLEARED : ROOM_NONE;
}

/* Any two keepers must agree on this order. */
static int64_t compare_ages(const struct holder *a, const struct holder *b)
{
	return a->since != b->since ? a->since - b->since : (int64_t)a->keeper - b->keeper;
}

/* A job has a holder on each of its keys. */
static bool is_same_job(const struct holder *a, const struct holder *b)
{
	return a->keeper == b->keeper && a->pid_ns == b->pid_ns;
}

/* Has all of a job leave for a waiter or, with NULL, stay after all. */
static void send_away(struct queue *queue, const struct holder *job, const struct waiter *waiter)
{
	for_each_holder (holder, queue) {
		if (holder->stance == STANCE_STAYS || !is_same_job(holder, job))
			continue;
		gpulock_set_stance(queue, holder, waiter ? STANCE_LEAVES : STANCE_WOULD_YIELD);
		holder->yields_to = waiter;
	}
}

static size_t count_missing(const struct clearing *c)
{
	size_t missing = c->waiter->needed;

	for (size_t i = 0; missing && i < c->count; i++)
		missing -= gpulock_room_for(c->queue, c->waiter, c->open[i]) <= ROOM_SOON;
	return missing;
}

/* How much of the way to room for a want the holder's leaving would go, out of WEIGHT_WHOLE. */
static uint64_t part_freed(const struct scope_notes *scope, const struct holder *holder,
			   const struct want *want)
{
	struct fill staying = sum(scope->fill, scope->filler);

	if (fill_admits(staying, want->weight))
		return 0;
	if (want->weight == WEIGHT_EXCLUSIVE)
		return WEIGHT_WHOLE / staying.holders;
	return MIN(WEIGHT_WHOLE, 1 + (uint64_t)holder->weight * WEIGHT_WHOLE /
						 (staying.weight + want->weight - WEIGHT_WHOLE));
}

static uint64_t worth_of(const struct clearing *c, const struct holder *job)
{
	uint64_t worth = 0;

	for_each_holder (holder, c->queue)
		for (size_t i = 0; is_same_job(holder, job) && i < c->count; i++)
			if (c->open[i]->scope == holder->scope)
				worth += part_freed(&c->queue->scopes[holder->scope].notes, holder,
						    c->open[i]);
	return worth;
}

static struct holder *next_to_spare(const struct queue *queue)
{
	struct holder *next = NULL;

	for_each_holder (holder, queue)
		if (holder->worth &&
		    (!next || holder->worth < next->worth ||
		     (holder->worth == next->worth && compare_ages(holder, next) < 0)))
			next = holder;
	return next;
}

void gpulock_make_room(struct queue *queue, const struct waiter *waiter, const struct want **open,
		       size_t count)
{
	const struct clearing c = { queue, waiter, open, count };
	uint64_t enough = count_missing(&c) * WEIGHT_WHOLE;
	struct holder *job;

	if (!enough)
		return;
	for_each_holder (holder, queue) {
		holder->worth = would_yield_to(holder, waiter) ? worth_of(&c, holder) : 0;
		holder->worth = MIN(holder->worth, enough);
	}
	for_each_holder (holder, queue)
		if (holder->worth)
			send_away(queue, holder, waiter);
	while ((job = next_to_spare(queue))) {
		job->worth = 0;
		send_away(queue, job, NULL);
		if (count_missing(&c))
			send_away(queue, job, waiter);
	}
}

/* A waiter in another lock directory may need all of the scope, and a crowded one its memory. */
static bool has_unseen_need(const struct scope_state *scope)
{
	const struct waiter *next =
		scope->notes.starter ? scope->notes.starter : scope->notes.blocked;

	return (scope->wanted_elsewhere && !scope->notes.fill.holders) || (next && next->crowded);
}

/* There is no telling how many must go, so they go one at a time for as long as the need shows. */
const struct holder *gpulock_yielder_for_unseen(const struct queue *queue)
{
	const struct holder *youngest = NULL;

	for_each_holder (holder, queue) {
		if (holder->stance == STANCE_STAYS ||
		    !has_unseen_need(&queue->scopes[holder->scope]))
			continue;
		if (holder->stance == STANCE_LEAVES)
			return NULL;
		if (!youngest || compare_ages(holder, youngest) > 0)
			youngest = holder;
	}
	return youngest;
}
