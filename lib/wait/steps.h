/* SPDX-License-Identifier: MIT */
/* A wait that is under way, and the steps that wait.c takes with it. Each uses only those above. */
#ifndef GPULOCK_WAIT_STEPS_H
#define GPULOCK_WAIT_STEPS_H

#include "monitor/inquiry.h"
#include "policy/decide.h"
#include "queue/seat.h"
#include "wait/wait.h"

/* With fewer ahead than this, a waiter can afford to look at the whole queue often. */
#define NEAR_THE_FRONT 100

struct wait {
	const struct gpulock_request *request;
	struct gpulock_lock *lock;
	struct hold *hold; /* claim i is for candidate i */
	size_t count; /* how many it needs when none is disabled */
	int64_t started, deadline;
	struct moment queued; /* the same as `started`, for others to read */

	/* What it knows. */
	struct facts facts;
	struct roster rivals, everyone; /* these own the two queues of the facts */
	struct reason reason; /* why it last had to wait */
	bool planned; /* the last decision gave the queue its verdicts */
	struct ancestry ancestry;
	bool parents_read;
	bool orphaned; /* the owner of an entry in its token has gone */

	/* Its part in the queue. */
	struct seat seat;
	uint32_t kind; /* what its ticket asks for */
	int64_t oldest_since; /* when it became the first waiter for one of its devices, or 0 */
	bool stood_aside; /* those behind it know that it waits for a disabled device */
	int64_t starter, starter_since; /* a waiter that could start, and has not */
	int64_t last_nudged, last_nudge; /* the place, and when */

	/* Sleeping. */
	struct watch watch;
	const sigset_t *mask; /* to sleep with, if signals are blocked meanwhile */
	int64_t pause; /* between attempts, while there is nothing to watch */
	int64_t next_tick;
	bool rung; /* this attempt is the first since a bell, and no nudge, woke it */
	bool ticked; /* this attempt is the first of a tick */
	bool was_late; /* for its last tick */

	/* The driver. */
	struct outsiders *outsiders; /* by candidate, as of the last look; NULL before the first */
	struct inquiry inquiry;
	int64_t look_started, polling_since, next_look;
	int64_t wake_to_look; /* `next_look` while it polls, else NEVER */
	bool is_served; /* it will start as soon as those before it have chosen */
	int64_t clearing_until; /* it waited for filler, whose last traces may stay until then */
	int64_t longest_grace; /* from TERM to KILL, of that filler */

	/* Reporting. */
	struct report report;
	const struct candidate *ancestor_holds; /* one that it lacks the token for, or NULL */
	bool reported; /* at least once */
	bool report_due; /* without waiting for a tick */
	bool watch_fired; /* since its last outlook */
	int repeats, outlook_repeats; /* how often each has been used again */

	struct candidate candidates[];
};

/* Is the driver asked about the cards just before they are taken? */
static inline bool examines(const struct wait *wait)
{
	return wait->request->for_job && wait->candidates->device &&
	       wait->lock->inventory.kind == DEVICE_NVIDIA;
}

static inline bool asks_driver(const struct wait *wait)
{
	return examines(wait) || wait->facts.idleness >= IDLE_AWAITED;
}

/* Are the devices' sizes as well known as they will be? */
static inline bool has_sizes(const struct wait *wait)
{
	return wait->lock->inventory.known & NEED_MEMORY || wait->inquiry.answered;
}

/* candidates.c */

struct title gpulock_candidate_title(const struct wait *wait, const struct candidate *candidate);
void gpulock_candidates_forget(struct wait *wait);
/* Forgets every fact, and works out where each candidate is asked for, and at what weight. */
int gpulock_candidates_prepare(struct wait *wait);

/* join.c */

const struct ancestry *gpulock_own_ancestry(struct wait *wait);
/* For the caller to free, or NULL. `usable_only` leaves out what it last saw disabled. */
struct ticket *gpulock_own_ticket(const struct wait *wait, bool usable_only);
/* As gpulock_seat_join(). */
int gpulock_join(struct wait *wait);
/* Once a tick, shows that the waiter is not stopped. Sets `ticked` if one was due. */
int gpulock_tick(struct wait *wait);

/* driver.c */

int gpulock_observe_outsiders(struct wait *wait, const struct decision *decision);
/* Asks at once, wherever it is in the queue, if what it asks for depends on the answer. */
int gpulock_observe_sizes(struct wait *wait);
void gpulock_plan_next_look(struct wait *wait);

/* observe.c */

/* Does the last decision stand, because the same waiters are still ahead? */
bool gpulock_observe_no_change(const struct wait *wait);
/* Is there filler on the candidate, and would there be room without it? */
bool gpulock_observe_filler(const struct wait *wait, const struct candidate *candidate);
int gpulock_observe_queue(struct wait *wait, bool whole);
/* Finds out what a decision asks for, and adds whoever is in the way to the watch. */
int gpulock_observe(struct wait *wait, const struct decision *decision);

/* standby.c */

/* After a decision to wait: has the driver ready if the request is next, and closes it if not. */
void gpulock_stand_by(struct wait *wait);

/* act.c */

/*
 * Claims what was decided on, all or nothing. With -EBUSY or -EAGAIN, as from gpulock_claim_take(),
 * one of the candidates is now `lost`.
 */
int gpulock_act_take(struct wait *wait, struct decision *decision);
/* After a decision to wait: tells others what they need to know, and wakes those who may go. */
int gpulock_act_wait(struct wait *wait, const struct decision *decision);
/* After winning and leaving the queue: if it passed others, has them watch it as a holder. */
void gpulock_act_announce(const struct wait *wait);

/* explain.c */

/* Tells the caller's progress function who is in the way. Not 0 if that ends the wait. */
int gpulock_explain_progress(struct wait *wait);
/* Sets the message to `prefix` and the reason for the wait, and returns `error` negated. */
int gpulock_explain_failure(struct wait *wait, int error, const char *prefix);

/* self.c */

/* -EDEADLK if it waits for its own thread, or for the job that it is part of. */
int gpulock_check_self(struct wait *wait);

#endif
