/* SPDX-License-Identifier: MIT */
/* A request on its way to being granted, and the steps that wait.c takes with it. */
#ifndef GPULOCK_WAIT_CONTENDER_H
#define GPULOCK_WAIT_CONTENDER_H

#include "monitor/outsiders.h"
#include "policy/decide.h"
#include "queue/seat.h"
#include "wait/wait.h"

/* With fewer ahead than this, a waiter can afford to look at the whole queue often. */
#define NEAR_THE_FRONT 100

struct contender {
	const struct goal *goal;
	const struct terms *terms;
	unsigned int asked; /* how many it needs, with "all" counting those that work */
	struct demand demand;
	struct facts facts;
	struct reason reason; /* why it last had to wait */
	bool planned; /* that decision gave the queue its verdicts */
	struct roster near, whole; /* these have the facts's `queue` and `everyone` */

	struct hold *hold;
	struct ancestry ancestry;
	bool parents_read;
	struct seat seat;
	uint32_t kind; /* what its ticket asks for */
	int64_t asked_ms; /* when the wait began, by the wall clock */
	struct watch watch; /* what its next sleep waits for */

	int64_t next_tick;
	bool ticked; /* this attempt is the first of a tick */
	bool was_late; /* for its last tick */
	const struct candidate *ancestor_holds; /* one that it lacks the token for, or NULL */
	bool stood_aside; /* those behind it know that it waits for a disabled device */
	bool orphaned; /* the owner of an entry in its token has gone */

	int64_t yielding_to, yielding_since; /* a waiter that could start, and has not */
	int64_t last_nudged, last_nudge; /* the place, and when */

	struct outsiders *outsiders; /* by candidate, as of the last look; NULL before the first */
	int64_t first_idle_look, next_idle_look;
};

/* observe.c */

/* Does the last decision stand, because the same waiters are still ahead? */
bool gpulock_observe_no_change(const struct contender *c);
void gpulock_observe_forget(struct contender *c);
/* Forgets every fact, and works out where each candidate is asked for, and at what weight. */
int gpulock_observe_afresh(struct contender *c);
const struct ancestry *gpulock_observe_ancestry(struct contender *c);
/* Its ticket, but for the ancestry. `usable_only` settles what is disabled, as it last saw that. */
struct ticket *gpulock_observe_self(const struct contender *c, bool usable_only);
int gpulock_observe_queue(struct contender *c, bool whole);
/* Finds out what a decision asks for, and adds whoever is in the way to the watch. */
int gpulock_observe(struct contender *c, const struct decision *decision);

/* idle.c */

int gpulock_observe_outsiders(struct contender *c, const struct decision *decision);
/* For listed devices, so that nobody waits long for a card that it will be refused. */
int gpulock_observe_health(struct contender *c);

/* act.c */

/*
 * Claims what was decided on, all or nothing. With -EBUSY or -EAGAIN, as from gpulock_claim_take(),
 * one of the candidates is now `lost`.
 */
int gpulock_act_take(struct contender *c, struct decision *decision);
/* After a decision to wait: tells others what they need to know, and wakes those who may go. */
int gpulock_act_wait(struct contender *c, const struct decision *decision);
/* After winning and leaving the queue: if it passed others, has them watch it as a holder. */
void gpulock_act_announce(const struct contender *c);
/* Joins the queues, as gpulock_seat_join() does. */
int gpulock_act_join(struct contender *c);
/* Once a tick, shows that the waiter is not stopped. Sets `ticked` if one was due. */
int gpulock_act_tick(struct contender *c);

/* explain.c */

struct title gpulock_explain_title(const struct contender *c, const struct candidate *candidate);
/* Who is in the way. `thorough` looks for an ancestor on every candidate. */
void gpulock_explain(struct contender *c, bool thorough, struct report *report);
/* What the whole queue means for this request, which is dearer to find out. */
void gpulock_explain_outlook(struct contender *c, struct outlook *outlook);
/* Sets the message to `prefix` and the reason for the wait, and returns `error` negated. */
int gpulock_explain_failure(struct contender *c, int error, const char *prefix);

/* self.c */

/* -EDEADLK if the contender waits for its own thread, or for the job that it is part of. */
int gpulock_check_self(struct contender *c);

#endif
