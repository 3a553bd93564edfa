// SPDX-License-Identifier: MIT
/* What a request could take, and on what terms. Each attempt works that out anew. */
#include <string.h>

#include "base/units.h"
#include "format/offsets.h"
#include "format/token.h"
#include "lock/disabled.h"
#include "lock/mark.h"
#include "wait/steps.h"

struct title gpulock_candidate_title(const struct wait *wait, const struct candidate *candidate)
{
	if (candidate->device)
		return gpulock_title_of(&wait->lock->inventory, candidate->device);
	return (struct title){ .key = candidate->claim->scope.key };
}

static void enter(struct wait *wait, const struct token_entry *entry)
{
	if (wait->ancestry.within_count < MAX_ANCESTORS)
		wait->ancestry.within[wait->ancestry.within_count++] =
			gpulock_scope_id(&entry->scope);
	else
		wait->ancestry.known = false;
	for_each_candidate (candidate, &wait->facts) {
		struct claim *claim = candidate->claim;

		if (!strcmp(claim->scope.key, entry->scope.key)) {
			claim->scope = entry->scope;
			claim->grant = entry->grant;
		}
		/* Only a lock that was taken after this key's can be what its waiters wait for. */
		candidate->may_pass = claim->grant != entry->grant;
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
static int follow_token(struct wait *wait)
{
	const char *token = wait->hold->token;
	uint64_t before = sum_of_grants(wait->hold);
	struct token_entry entry;
	int ret;

	for_each_candidate (candidate, &wait->facts) {
		candidate->claim->scope.within.depth = 0;
		candidate->claim->grant = 0;
	}
	while ((ret = gpulock_token_next(&token, &entry)) > 0) {
		ret = gpulock_mark_is_granted(&wait->hold->dir, &entry.scope, entry.grant);
		if (ret < 0)
			break;
		if (ret)
			enter(wait, &entry);
		else
			wait->orphaned = true;
	}
	/* An ancestor has left, so we belong in another queue, where our number means nothing. */
	if (sum_of_grants(wait->hold) != before)
		gpulock_seat_quit(&wait->seat);
	return ret;
}

/* The placeholder has no memory to divide, so a budget of any size takes all of it. */
static uint64_t capacity_of(const struct wait *wait, const struct candidate *candidate)
{
	return wait->lock->inventory.kind == DEVICE_PLACEHOLDER ? wait->request->memory
								: candidate->device->memory;
}

/* Refuses a request that depends on sizes which are unknown, or which are too small for it. */
static int check_sizes(const struct wait *wait, const struct card *cards)
{
	const struct inventory *inventory = &wait->lock->inventory;
	uint64_t budget = wait->request->memory;
	char text[TITLE_SIZE];
	size_t large = 0;

	if ((!budget && !wait->request->min_memory) || !has_sizes(wait) ||
	    inventory->kind == DEVICE_PLACEHOLDER)
		return 0;
	for (size_t i = 0; i < wait->facts.candidate_count; i++) {
		large += cards[i].fits && cards[i].memory >= budget;
		if (cards[i].fits && !cards[i].memory)
			return failure(
				inventory->known & NEED_MEMORY ? ENOTSUP : ENODATA,
				"the memory of %s is not known%s%s",
				gpulock_title_write(
					gpulock_candidate_title(wait, &wait->candidates[i]), text),
				budget ? "; ask for a fraction" : "",
				inventory->kind == DEVICE_DECLARED
					? "; GPULOCK_DEVICES can declare it as ID:24G"
					: "");
	}
	return large < wait->count ? gpulock_refuse_size(wait->lock, wait->count, budget) : 0;
}

/* Rules out the devices that are unhealthy, too small, or meant for a display. */
static int fit(struct wait *wait)
{
	const struct inventory *inventory = &wait->lock->inventory;
	struct card cards[MAX_DEVICES];
	int ret;

	/* CUDA may number the cards differently after a broken one. */
	if (wait->inquiry.found_broken && !wait->request->for_job &&
	    !(inventory->known & NEED_HEALTH))
		return -ENODATA;
	ret = gpulock_count_needed(wait->request, wait->lock, &wait->count, cards);
	for (size_t i = 0; i < wait->facts.candidate_count; i++) {
		wait->candidates[i].unfit = !cards[i].fits;
		wait->candidates[i].model = gpulock_hash(wait->candidates[i].device->name) ^
					    gpulock_size_as_sold(cards[i].memory);
	}
	return ret ? ret : check_sizes(wait, cards);
}

static int weigh(struct wait *wait)
{
	const struct gpulock_request *request = wait->request;
	size_t possible = wait->facts.candidate_count;
	char size[UNITS_SIZE], text[TITLE_SIZE];

	for_each_candidate (candidate, &wait->facts) {
		const struct path *within = &candidate->claim->scope.within;

		if (within->depth == MAX_DEPTH)
			return failure(
				ELOOP, "locks on %s are nested %d deep, which is the limit",
				gpulock_title_write(gpulock_candidate_title(wait, candidate), text),
				MAX_DEPTH);
		candidate->scope_id = gpulock_scope_id(&candidate->claim->scope);
		candidate->weight = request->weight;
		candidate->nested = within->depth;
		if (request->memory && has_sizes(wait) && !candidate->unfit)
			candidate->unfit =
				!gpulock_weigh_memory(request->memory, capacity_of(wait, candidate),
						      within, &candidate->weight);
		if (candidate->device && candidate->device->exclusive)
			candidate->weight = WEIGHT_EXCLUSIVE;
		candidate->claim->weight = candidate->weight;
		/* For where there turns out to be no holder to look at. */
		gpulock_claim_rewind(candidate->claim);
		wait->facts.for_devices |= candidate->device && !within->depth;
		if (candidate->unfit && --possible < wait->count)
			return failure(ERANGE, "%s is more memory than %s%s has",
				       gpulock_format_size(size, request->memory),
				       within->depth ? "the enclosing lock on " : "",
				       gpulock_title_write(gpulock_candidate_title(wait, candidate),
							   text));
	}
	return 0;
}

static void find_disabled(struct wait *wait)
{
	bool disabled[MAX_KEYS], usable[MAX_KEYS];
	size_t count = 0;

	for_each_candidate (candidate, &wait->facts)
		if (!candidate->unfit)
			disabled[count++] =
				is_disabled_at(&wait->hold->dir, candidate->claim->scope.key,
					       candidate->claim->scope.within.depth);
	wait->facts.needed =
		gpulock_needed((unsigned int)wait->count, wait->request->count == GPULOCK_ALL,
			       wait->request->force, count, disabled, usable);
	count = 0;
	for_each_candidate (candidate, &wait->facts)
		candidate->disabled = !candidate->unfit && !usable[count++];
}

void gpulock_candidates_forget(struct wait *wait)
{
	gpulock_roster_free(&wait->rivals);
	gpulock_roster_free(&wait->everyone);
	wait->facts.queue = wait->facts.everyone = NULL;
	wait->facts.known = 0;
	wait->facts.policy = (struct policy){ 0 };
	for_each_candidate (candidate, &wait->facts)
		candidate->known = 0;
}

int gpulock_candidates_prepare(struct wait *wait)
{
	int ret;

	gpulock_watch_clear(&wait->watch);
	gpulock_candidates_forget(wait);
	wait->ancestry.known = true;
	wait->ancestry.within_count = 0;
	wait->facts.for_devices = false;
	wait->facts.ticked = wait->ticked;
	wait->facts.examine = examines(wait) && (is_queued(&wait->seat) ||
						 !(wait->lock->inventory.known & NEED_HEALTH));
	/* Waiters can disagree, as when they see different histories. None may wait for ever. */
	wait->facts.impatient =
		wait->starter != NOBODY && gpulock_clock_now() - wait->starter_since >= TICKET_LIFE;
	for_each_candidate (candidate, &wait->facts)
		candidate->lost = candidate->has_filler = candidate->may_pass = candidate->watches =
			false;
	ret = wait->hold->token ? follow_token(wait) : 0;
	if (!ret && wait->candidates->device)
		ret = fit(wait);
	if (!ret)
		ret = weigh(wait);
	if (ret)
		return ret;
	find_disabled(wait);
	gpulock_seat_describe(&wait->seat, (unsigned int)wait->count,
			      wait->request->count == GPULOCK_ALL, wait->request->force);
	return 0;
}
