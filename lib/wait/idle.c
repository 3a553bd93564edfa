// SPDX-License-Identifier: MIT
/* What comes from the driver: who is using a candidate without a lock, and how the card is. */
#include <stdlib.h>
#include <string.h>

#include "wait/contender.h"

#define LOOK_TIME (1500 * MILLISECOND) /* all that a mere preference is worth */
#define LONGEST_GAP (10 * SECOND)

/* Are too few of these left, going by the last look? */
static bool outsiders_block(const struct contender *c, const struct decision *decision)
{
	size_t idle = 0;

	for (size_t i = 0; i < decision->count; i++)
		idle += !decision->candidates[i]->outsiders;
	return c->demand.idleness == IDLE_REQUIRED && idle < c->demand.needed;
}

/* However slow the driver, a waiter keeps its place, and a newcomer takes one. */
static int keep_place(struct contender *c)
{
	int ret = gpulock_act_tick(c);

	gpulock_seat_publish(&c->seat, (c->seat.row.flags & ROW_HELD_UP) | ROW_LOOKING);
	if (!ret && c->terms->timeout_ms && !is_queued(&c->seat))
		ret = gpulock_act_join(c);
	/* What was seen before is too old to act on by now. */
	gpulock_observe_forget(c);
	for_each_candidate (candidate, &c->facts)
		candidate->known = FACT_OUTSIDERS;
	return ret == -EAGAIN ? 0 : ret;
}

static int look(struct contender *c, int64_t until)
{
	struct inquiry inquiry = { .inventory = c->goal->inventory,
				   .selection = c->goal->selection,
				   .idle_memory = c->terms->idle_memory,
				   .deadline = MIN(c->goal->deadline, until),
				   .cancel_fd = c->terms->cancel_fd };
	size_t count = c->facts.candidate_count;
	struct outsiders *found = calloc(count, sizeof(*found));
	int ret;

	if (!found)
		return failure_memory();
	do
		ret = gpulock_outsiders_find(&inquiry, c->next_tick, found);
	while (ret == -EINPROGRESS && !(ret = keep_place(c)));
	gpulock_inquiry_apply(&inquiry, c->goal->inventory);
	gpulock_inquiry_end(&inquiry);
	if (ret) {
		free(found);
		return ret;
	}
	free(c->outsiders);
	c->outsiders = found;
	for (size_t i = 0; i < count; i++)
		c->facts.candidates[i].outsiders = found[i].busy ? found[i].memory + 1 : 0;
	return 0;
}

/* Starts the attempt again, but for the look, if that changed what can be asked of a card. */
static int reconsider(struct contender *c)
{
	bool changed = false;
	int ret;

	for_each_candidate (candidate, &c->facts)
		changed |= !candidate->unfit &&
			   (candidate->device->health || (candidate->device->exclusive &&
							  candidate->weight != WEIGHT_EXCLUSIVE));
	ret = changed ? gpulock_observe_afresh(c) : 0;
	for_each_candidate (candidate, &c->facts)
		candidate->known |= FACT_OUTSIDERS;
	return ret;
}

int gpulock_observe_outsiders(struct contender *c, const struct decision *decision)
{
	bool required = c->demand.idleness == IDLE_REQUIRED;
	int64_t now = gpulock_clock_now();
	int ret;

	for_each_candidate (candidate, &c->facts)
		candidate->known |= FACT_OUTSIDERS;
	/* Starting NVML is costly, so the longer outsiders stay, the less often we ask. */
	if (outsiders_block(c, decision) && now < c->next_idle_look)
		return 0;
	ret = look(c, now + (required ? DRIVER_PATIENCE : LOOK_TIME));
	if (!c->first_idle_look)
		c->first_idle_look = now;
	c->next_idle_look = now + MIN((now - c->first_idle_look) / 10, LONGEST_GAP);
	/* If time ran out during the look, the last one says who was in the way. */
	if (ret == -ETIMEDOUT && outsiders_block(c, decision))
		return 0;
	/* A preference is not worth failing for. */
	return ret && (required || ret == -ECANCELED) ? ret : reconsider(c);
}

int gpulock_observe_health(struct contender *c)
{
	const struct goal *goal = c->goal;
	int ret;

	if (!goal->examine || !goal->listed || c->first_idle_look ||
	    goal->inventory->known & NEED_HEALTH)
		return 0;
	c->first_idle_look = gpulock_clock_now();
	ret = look(c, c->first_idle_look + LOOK_TIME);
	return ret == -ECANCELED ? ret : 0;
}
