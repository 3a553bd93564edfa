// SPDX-License-Identifier: MIT
/* What comes from the driver: who is using a candidate without a lock, and how the card is. */
#include <stdlib.h>
#include <string.h>

#include "wait/steps.h"

/* The longer outsiders stay, the less often we ask: and still less if that means a start-up. */
#define SHORTEST_GAP (10 * MILLISECOND)
#define LONGEST_GAP (10 * SECOND)
/* A waiter that has the driver open looks at least once in this time. */
#define TIME_TO_NOTICE (TICK + TICK / 4)

void gpulock_plan_next_look(struct wait *wait)
{
	int64_t now = gpulock_clock_now();

	wait->next_look =
		now + MIN(MAX((now - wait->polling_since) / 10, SHORTEST_GAP), LONGEST_GAP);
}

/* However slow the driver, a waiter keeps its place and says what it waits for. */
static int keep_place(struct wait *wait)
{
	int ret = gpulock_tick(wait);

	gpulock_seat_publish(&wait->seat, 0, ROW_LOOKING);
	if (!ret && wait->mask && ppoll(NULL, 0, &(struct timespec){ 0 }, wait->mask))
		return failure(EINTR, "interrupted while waiting for the driver");
	if (ret || gpulock_clock_now() - wait->look_started < TICK * 9 / 10)
		return ret;
	return gpulock_tell_of_driver(wait->request, wait->started, wait->lock->inventory.kind);
}

static int ask(struct wait *wait, struct outsiders *found)
{
	bool ticked = wait->ticked;
	int ret;

	wait->look_started = gpulock_clock_now();
	wait->inquiry.deadline = MIN(wait->deadline, wait->look_started + DRIVER_PATIENCE);
	do
		ret = gpulock_inquiry_look(&wait->inquiry, wait->next_tick, found);
	while (ret == -EINPROGRESS && !(ret = keep_place(wait)));
	wait->ticked |= ticked;
	return ret;
}

static uint32_t weight_of(uint64_t bytes, const struct device *device)
{
	uint32_t weight = WEIGHT_WHOLE;

	if (!bytes || !device->memory)
		return 0;
	gpulock_weigh_memory(bytes, device->memory, &(struct path){ 0 }, &weight);
	return weight;
}

/* Takes over `found`. */
static void adopt(struct wait *wait, struct outsiders *found)
{
	const struct gpulock_request *request = wait->request;
	bool usual = !wait->inquiry.excused && request->idle_memory == DEFAULT_IDLE_MEMORY &&
		     wait->facts.idleness == IDLE_AWAITED;

	for (size_t i = 0; i < wait->facts.candidate_count; i++) {
		struct candidate *candidate = &wait->candidates[i];

		if (!candidate->outsiders && found[i].busy)
			wait->polling_since = gpulock_clock_now();
		candidate->outsiders = found[i].busy ? found[i].memory + 1 : 0;
		candidate->harmless = found[i].harmless;
		candidate->taken = weight_of(found[i].memory, candidate->device);
		candidate->excess = weight_of(found[i].excess, candidate->device);
		candidate->filler = weight_of(found[i].filler, candidate->device);
		/* An earlier waiter that cedes to us may not have seen them leave yet. */
		if (candidate->occupied && !gpulock_is_crowded(&wait->facts, candidate, 0))
			wait->seat.defers_until = gpulock_clock_now() + TIME_TO_NOTICE;
	}
	free(wait->outsiders);
	wait->outsiders = found;
	gpulock_seat_publish(&wait->seat, ROW_USUAL, usual ? ROW_USUAL : 0);
}

static void accept_last_look(struct wait *wait)
{
	for_each_candidate (candidate, &wait->facts)
		candidate->known |= FACT_OUTSIDERS;
}

/* What was seen before the look is too old to act on, and the cards may have changed. */
static int start_again(struct wait *wait)
{
	int ret = gpulock_candidates_prepare(wait);

	accept_last_look(wait);
	return ret;
}

static int look(struct wait *wait)
{
	struct outsiders *found = calloc(wait->facts.candidate_count, sizeof(*found));
	int ret = found ? ask(wait, found) : failure_memory();

	if (!ret)
		adopt(wait, found);
	else
		free(found);
	gpulock_plan_next_look(wait);
	return ret ? ret : start_again(wait);
}

/* 1 if it has just taken a place. Without room for a ticket it goes on without one. */
static int take_place(struct wait *wait)
{
	int ret;

	if (is_queued(&wait->seat))
		return 0;
	wait->seat.row.flags |= ROW_LOOKING;
	ret = gpulock_join(wait);
	return ret == -EAGAIN ? 0 : ret ? ret : 1;
}

/* It has left the watching to an earlier waiter, which has gone: most likely, so have they. */
static void stop_ceding(struct wait *wait)
{
	for_each_candidate (candidate, &wait->facts)
		candidate->cedes = false;
	gpulock_seat_publish(&wait->seat, ROW_OBSTACLES | ROW_USUAL, ROW_LOOKING);
}

int gpulock_observe_outsiders(struct wait *wait, const struct decision *decision)
{
	int64_t now = gpulock_clock_now();
	size_t clear = 0;
	bool cedes = true;
	int ret = take_place(wait);

	/* Someone may have come before it meanwhile. */
	if (ret)
		return ret < 0 ? ret : gpulock_candidates_prepare(wait);
	for (size_t i = 0; i < decision->count; i++) {
		cedes &= decision->candidates[i]->cedes;
		clear += !decision->candidates[i]->occupied;
	}
	if (cedes && !wait->inquiry.survey) {
		if (gpulock_driver_may_stay(&wait->hold->dir, &wait->lock->inventory))
			stop_ceding(wait);
		else if (now < wait->next_look)
			return start_again(wait);
	} else if (clear < wait->facts.needed && !wait->ticked && now < wait->next_look) {
		/* It woke to poll for a holder, and outsiders still leave it too few cards. */
		accept_last_look(wait);
		return 0;
	}
	ret = look(wait);
	/* If time ran out during the look, the last one says who was in the way. */
	if (ret == -ETIMEDOUT && (cedes || wait->reason.obstacle == OBSTACLE_OUTSIDER) &&
	    wait->deadline - wait->look_started < TICK)
		return start_again(wait);
	return ret;
}

int gpulock_observe_sizes(struct wait *wait)
{
	const struct gpulock_request *request = wait->request;
	int ret;

	if (!wait->candidates->device || has_sizes(wait) || !asks_driver(wait) ||
	    !(request->memory || request->min_memory ||
	      (request->count == GPULOCK_ALL && !request->devices)))
		return 0;
	ret = take_place(wait);
	return ret < 0 ? ret : look(wait);
}
