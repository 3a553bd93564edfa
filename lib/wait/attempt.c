// SPDX-License-Identifier: MIT
#include "wait/attempt.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "format/token.h"

/* Out of turn only what has been free, and left alone, on this many ticks running. */
#define TICKS_TO_PASS 2

static void enter(struct contender *c, const struct token_entry *entry)
{
	for (size_t i = 0; i < c->wish->count; i++) {
		struct claim *claim = &c->hold->claims[i];

		if (!strcmp(claim->scope.key, entry->scope.key)) {
			claim->scope = entry->scope;
			claim->grant = entry->grant;
		}
		/* Those in our queue share our ancestors up to here, and wait for none of them. */
		c->standings[i].may_pass = claim->grant != entry->grant;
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

	for (size_t i = 0; i < c->wish->count; i++) {
		c->hold->claims[i].scope.within.depth = 0;
		c->hold->claims[i].grant = 0;
		c->standings[i].may_pass = false;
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
	/* A number from one queue means nothing in another. */
	if (sum_of_grants(c->hold) != before)
		gpulock_queue_quit(&c->ticket);
	return ret;
}

static int weigh(struct contender *c)
{
	const struct wish *wish = c->wish;
	const struct terms *terms = wish->terms;
	char size[UNITS_SIZE];
	size_t possible = wish->count;

	for (size_t i = 0; i < wish->count; i++) {
		struct claim *claim = &c->hold->claims[i];
		const struct path *within = &claim->scope.within;

		if (within->depth == MAX_DEPTH)
			return failure(ELOOP, "locks on %s are nested %d deep, which is the limit",
				       wish->candidates[i].title, MAX_DEPTH);
		claim->weight = terms->weight;
		claim->too_small =
			terms->memory &&
			!gpulock_weigh_memory(terms->memory, wish->candidates[i].capacity, within,
					      &claim->weight);
		if (claim->too_small && --possible < wish->needed)
			return failure(ERANGE, "%s is more memory than %s%s has",
				       gpulock_format_size(size, terms->memory),
				       within->depth ? "the enclosing lock on " : "",
				       wish->candidates[i].title);
	}
	return 0;
}

/*
 * Holding one device and asking for a second would deadlock with an earlier waiter for both. So
 * whoever holds something may pass the queue, once it is clear that the queue is not moving.
 */
static int look_out_of_turn(struct contender *c, size_t i, struct occupancy *occupancy)
{
	struct standing *standing = &c->standings[i];
	int ret;

	standing->behind = !standing->may_pass && !gpulock_hold_any();
	ret = standing->behind ? -EBUSY : gpulock_claim_look(&c->hold->claims[i], occupancy, NULL);
	if (ret) {
		standing->free_ticks = 0;
		return ret;
	}
	standing->free_ticks += c->ticked;
	return standing->free_ticks >= TICKS_TO_PASS ? 0 : -EBUSY;
}

static int look(struct contender *c, size_t i)
{
	struct claim *claim = &c->hold->claims[i];
	struct occupancy occupancy;
	int ret;

	c->standings[i].behind = false;
	if (claim->too_small)
		return -EBUSY;
	/* Each question costs the kernel a walk over every mark, and one may do for both. */
	if (c->wish->count == 1 && gpulock_queue_all_clear(&c->ticket, claim)) {
		gpulock_claim_rewind(claim);
		return 0;
	}
	ret = gpulock_queue_check_turn(&c->ticket, claim, c->wish->deadline, &c->watch,
				       &c->standings[i].ahead);
	if (ret == -EBUSY)
		ret = look_out_of_turn(c, i, &occupancy);
	else if (!ret)
		ret = gpulock_claim_look(claim, &occupancy, &c->watch);
	if (!ret)
		c->standings[i].occupancy =
			occupancy.weight * (MAX_HOLDERS + 1) + occupancy.holders;
	return ret;
}

static size_t count_free(const struct wish *wish)
{
	size_t count = 0;

	for (size_t i = 0; i < wish->count; i++)
		count += wish->candidates[i].free;
	return count;
}

static int look_at_all(struct contender *c)
{
	const struct wish *wish = c->wish;
	int ret;

	for (size_t i = 0; i < wish->count; i++) {
		ret = look(c, i);
		if (ret && ret != -EBUSY)
			return ret;
		wish->candidates[i].free = !ret;
	}
	if (!wish->judge || count_free(wish) < wish->needed)
		return 0;
	ret = wish->judge(wish->judge_data, count_free(wish));
	for (size_t i = 0; i < wish->count; i++)
		wish->candidates[i].free &= !wish->candidates[i].objection[0];
	return ret;
}

static bool is_better(const struct contender *c, size_t a, size_t b)
{
	const struct candidate *candidates = c->wish->candidates;

	if (candidates[a].cost != candidates[b].cost)
		return candidates[a].cost < candidates[b].cost;
	if (c->standings[a].occupancy != c->standings[b].occupancy)
		return c->standings[a].occupancy < c->standings[b].occupancy;
	return a < b;
}

/* Lists the best free candidates in key order, so that two contenders collide on the first. */
static size_t choose(const struct contender *c, size_t chosen[MAX_KEYS])
{
	const struct candidate *candidates = c->wish->candidates;
	size_t count = 0;

	for (size_t i = 0; i < c->wish->count; i++) {
		size_t better = 0, at;

		for (size_t j = 0; j < c->wish->count; j++)
			better += candidates[j].free && is_better(c, j, i);
		if (!candidates[i].free || better >= c->wish->needed)
			continue;
		for (at = count++;
		     at && strcmp(candidates[chosen[at - 1]].key, candidates[i].key) > 0; at--)
			chosen[at] = chosen[at - 1];
		chosen[at] = i;
	}
	return count;
}

/* All or nothing. One that turns out not to be free is struck off. */
static int take_best(struct contender *c)
{
	struct hold *hold = c->hold;
	size_t chosen[MAX_KEYS], count = choose(c, chosen);
	char cause[MESSAGE_SIZE];
	int ret = 0, dropped;

	hold->record.since = gpulock_clock_wall() / SECOND;
	for (size_t i = 0; !ret && i < count; i++) {
		ret = gpulock_claim_take(&hold->claims[chosen[i]], &hold->record, &c->watch);
		c->wish->candidates[chosen[i]].free = !ret;
	}
	if (!ret)
		return 0;
	snprintf(cause, sizeof(cause), "%s", gpulock_message());
	dropped = gpulock_claim_drop(hold->claims, hold->count);
	return dropped ? dropped : failure(-ret, "%s", cause);
}

/*
 * Most of a long queue wakes only to find the same waiter ahead. Seeing that must not cost a walk
 * over the marks, or the ticks alone would swamp the machine.
 */
static bool is_futile(const struct contender *c)
{
	size_t hopeful = 0;

	if (!c->watch.quiet || c->watch.blind || gpulock_hold_any())
		return false;
	for (size_t i = 0; i < c->wish->count; i++) {
		const struct claim *claim = &c->hold->claims[i];

		if (c->standings[i].behind)
			hopeful += gpulock_queue_defers_to(&c->ticket, claim,
							   c->standings[i].ahead) <= 0;
		else
			hopeful += !claim->too_small;
	}
	return hopeful < c->wish->needed;
}

int gpulock_attempt(struct contender *c)
{
	bool raced = false;
	int ret;

	if (is_futile(c))
		return -EBUSY;
	gpulock_watch_clear(&c->watch);
	ret = c->hold->token ? follow_token(c) : 0;
	if (!ret)
		ret = weigh(c);
	if (!ret)
		ret = look_at_all(c);
	if (ret)
		return ret;
	while (count_free(c->wish) >= c->wish->needed) {
		ret = take_best(c);
		if (ret != -EBUSY && ret != -EAGAIN)
			return ret;
		raced |= ret == -EAGAIN;
	}
	return raced ? -EAGAIN : -EBUSY;
}
