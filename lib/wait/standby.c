// SPDX-License-Identifier: MIT
/* Whoever is next has the driver ready, so that no hand-over waits for it to start. */
#include "queue/build.h"
#include "wait/steps.h"

/* Each plans and reads every holder, so a crowd of sharers would starve its own front. */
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
	wait->is_served |= wait->facts.self->verdict == VERDICT_STARTS && !elsewhere &&
			   wait->reason.obstacle == OBSTACLE_WAITER;
	next = is_starter(wait->facts.self) || (fair && wait->facts.self->at_front);
	gpulock_roster_free(&wait->rivals);
	return next;
}

/* Its verdict as others see it, who know what it cedes. */
static enum verdict_kind own_verdict(struct wait *wait)
{
	struct queue *queue = &wait->rivals.queue;
	size_t want = 0;

	if (gpulock_observe_queue(wait, true))
		return VERDICT_HELD;
	for_each_candidate (candidate, &wait->facts) {
		wait->facts.self->cedes |= candidate->cedes ? cede_bit(want) : 0;
		want += is_usable(candidate);
	}
	if (gpulock_queue_order(queue))
		return VERDICT_HELD;
	gpulock_plan(queue, NULL);
	for_each_holder (holder, queue)
		if (holder->stance == STANCE_LEAVES)
			wait->longest_grace = MAX(wait->longest_grace, holder->grace * MILLISECOND);
	return gpulock_queue_find_waiter(queue, place_of(&wait->seat))->verdict;
}

/* Is a request that does not wait kept out only by filler, or by what that has just left? */
static bool awaits_filler(struct wait *wait)
{
	int64_t now = gpulock_clock_now();
	bool matters = now < wait->clearing_until;
	enum verdict_kind verdict;

	if (wait->request->timeout_ms || wait->facts.nice || !wait->facts.needed)
		return false;
	for_each_candidate (candidate, &wait->facts) {
		if (candidate->promised_elsewhere)
			return false;
		matters = matters || gpulock_observe_filler(wait, candidate);
	}
	verdict = matters ? own_verdict(wait) : VERDICT_HELD;
	if (verdict == VERDICT_CLEARING || wait->reason.crowded)
		wait->clearing_until = now + TICKET_LIFE;
	return verdict <= VERDICT_CLEARING && now < wait->clearing_until;
}

void gpulock_stand_by(struct wait *wait)
{
	bool polls = wait->reason.held_up;

	wait->is_served = awaits_filler(wait);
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
