// SPDX-License-Identifier: MIT
/* What comes from the driver: who is using a candidate without a lock, and how the card is. */
#include <stdlib.h>
#include <string.h>

#include "wait/steps.h"

#define LOOK_TIME \
	(1500 * MILLISECOND) /* how long to wait for the driver if outsiders are only avoided */
#define LONGEST_GAP (10 * SECOND)

/* Are too few of these left, going by the last look? */
static bool outsiders_block(const struct wait *wait, const struct decision *decision)
{
	size_t idle = 0;

	for (size_t i = 0; i < decision->count; i++)
		idle += !decision->candidates[i]->outsiders;
	return wait->facts.idleness == IDLE_REQUIRED && idle < wait->facts.needed;
}

/* However slow the driver, a waiter keeps its place, and a newcomer takes one. */
static int keep_place(struct wait *wait)
{
	int ret = gpulock_tick(wait);

	gpulock_seat_publish(&wait->seat, (wait->seat.row.flags & ROW_HELD_UP) | ROW_LOOKING);
	if (!ret && wait->request->timeout_ms && !is_queued(&wait->seat))
		ret = gpulock_join(wait);
	/* What was seen before is too old to act on by now. */
	gpulock_candidates_forget(wait);
	for_each_candidate (candidate, &wait->facts)
		candidate->known = FACT_OUTSIDERS;
	return ret == -EAGAIN ? 0 : ret;
}

static int look(struct wait *wait, int64_t until)
{
	struct inquiry inquiry = { .inventory = &wait->lock->inventory,
				   .selection = &wait->lock->selection,
				   .idle_memory = wait->request->idle_memory,
				   .deadline = MIN(wait->deadline, until),
				   .cancel_fd = wait->request->cancel_fd };
	size_t count = wait->facts.candidate_count;
	struct outsiders *found = calloc(count, sizeof(*found));
	int ret;

	if (!found)
		return failure_memory();
	do
		ret = gpulock_outsiders_find(&inquiry, wait->next_tick, found);
	while (ret == -EINPROGRESS && !(ret = keep_place(wait)));
	gpulock_inquiry_apply(&inquiry, &wait->lock->inventory);
	gpulock_inquiry_end(&inquiry);
	if (ret) {
		free(found);
		return ret;
	}
	free(wait->outsiders);
	wait->outsiders = found;
	for (size_t i = 0; i < count; i++)
		wait->facts.candidates[i].outsiders = found[i].busy ? found[i].memory + 1 : 0;
	return 0;
}

/* Starts the attempt again, but for the look, if that changed what can be asked of a card. */
static int reconsider(struct wait *wait)
{
	bool changed = false;
	int ret;

	for_each_candidate (candidate, &wait->facts)
		changed |= !candidate->unfit &&
			   (candidate->device->health || (candidate->device->exclusive &&
							  candidate->weight != WEIGHT_EXCLUSIVE));
	ret = changed ? gpulock_candidates_prepare(wait) : 0;
	for_each_candidate (candidate, &wait->facts)
		candidate->known |= FACT_OUTSIDERS;
	return ret;
}

int gpulock_observe_outsiders(struct wait *wait, const struct decision *decision)
{
	bool required = wait->facts.idleness == IDLE_REQUIRED;
	int64_t now = gpulock_clock_now();
	int ret;

	for_each_candidate (candidate, &wait->facts)
		candidate->known |= FACT_OUTSIDERS;
	/* Starting NVML is costly, so the longer outsiders stay, the less often we ask. */
	if (outsiders_block(wait, decision) && now < wait->next_look)
		return 0;
	ret = look(wait, now + (required ? DRIVER_PATIENCE : LOOK_TIME));
	if (!wait->first_look)
		wait->first_look = now;
	wait->next_look = now + MIN((now - wait->first_look) / 10, LONGEST_GAP);
	/* If time ran out during the look, the last one says who was in the way. */
	if (ret == -ETIMEDOUT && outsiders_block(wait, decision))
		return 0;
	/* A preference is not worth failing for. */
	return ret && (required || ret == -ECANCELED) ? ret : reconsider(wait);
}

int gpulock_observe_health(struct wait *wait)
{
	int ret;

	if (!examines(wait) || !wait->request->devices || wait->first_look ||
	    wait->lock->inventory.known & NEED_HEALTH)
		return 0;
	wait->first_look = gpulock_clock_now();
	ret = look(wait, wait->first_look + LOOK_TIME);
	return ret == -ECANCELED ? ret : 0;
}
