// SPDX-License-Identifier: MIT
/* Whoever is next has the driver ready, so that no hand-over waits for it to start. */
#include "wait/steps.h"

/* Each plans for itself and reads every holder, so a crowd of sharers would starve its own front.
 */
#define MOST_STANDING_BY 16

/* Will it be served next, or as soon as those before it have chosen? */
static bool is_next(struct wait *wait)
{
	bool first = false, follows = false, elsewhere = false, fair = wait->facts.policy.fair,
	     next;

	for_each_candidate (candidate, &wait->facts) {
		first |= candidate->watches;
		follows |= candidate->follows;
		elsewhere |= candidate->promised_elsewhere;
	}
	if (!wait->facts.needed || (follows && !first))
		return false;
	if (first && !fair && wait->request->timeout_ms)
		return true;
	if (!wait->seat.row.front &&
	    gpulock_seat_count_ahead(&wait->seat, wait->reason.candidate) >=
		    (wait->request->timeout_ms ? MOST_STANDING_BY : NEAR_THE_FRONT))
		return false;
	if (gpulock_observe_queue(wait, true))
		return first;
	gpulock_plan(wait->facts.queue, NULL);
	wait->is_served = wait->facts.self->verdict == VERDICT_STARTS && !elsewhere &&
			  wait->reason.obstacle == OBSTACLE_WAITER;
	next = wait->facts.self->verdict == VERDICT_STARTS || (fair && wait->facts.self->at_front);
	gpulock_roster_free(&wait->rivals);
	return next;
}

void gpulock_stand_by(struct wait *wait)
{
	bool polls = wait->reason.held_up;

	wait->is_served = false;
	wait->wake_to_look = NEVER;
	if (!asks_driver(wait) || !is_next(wait) ||
	    !gpulock_driver_may_stay(&wait->hold->dir, &wait->lock->inventory)) {
		gpulock_inquiry_end(&wait->inquiry);
		return;
	}
	if (!is_queued(&wait->seat))
		return;
	if (!wait->inquiry.survey)
		wait->polling_since = gpulock_clock_now();
	/* Until the first answer has been acted on, since it may rule the card out. */
	polls |= !wait->inquiry.answered;
	gpulock_inquiry_stand_by(&wait->inquiry);
	for_each_candidate (candidate, &wait->facts)
		polls |= candidate->occupied;
	gpulock_plan_next_look(wait);
	if (polls)
		wait->wake_to_look = wait->next_look;
}
