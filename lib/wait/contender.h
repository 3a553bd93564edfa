/* SPDX-License-Identifier: MIT */
/* A request on its way to being granted, and the steps that wait.c takes with it. */
#ifndef GPULOCK_WAIT_CONTENDER_H
#define GPULOCK_WAIT_CONTENDER_H

#include "monitor/outsiders.h"
#include "policy/decide.h"
#include "queue/queue.h"
#include "queue/roster.h"
#include "wait/wait.h"

struct contender {
	const struct goal *goal;
	const struct terms *terms;
	struct demand demand;
	struct board board;
	struct reason reason; /* why it last had to wait */
	struct roster roster; /* has the board's lineup */

	struct hold *hold;
	struct ties ties;
	bool parents_read;
	struct ticket ticket;
	struct watch watch; /* what its next sleep waits for */

	int64_t next_tick;
	bool ticked; /* this attempt is the first of a tick */
	bool was_late; /* for its last tick */
	bool orphaned; /* the owner of an entry in its token has gone */

	struct outsiders *outsiders; /* by candidate, as of the last look; NULL before the first */
	int64_t first_idle_look, next_idle_look;
};

static inline struct queue queue_of(const struct contender *c, const struct candidate *candidate)
{
	return gpulock_mark_queue(&c->hold->dir, candidate->scope);
}

static inline bool is_queued(const struct contender *c)
{
	return c->ticket.file.fd >= 0;
}

/* observe.c */

/* Does the last decision stand, because the same waiters are still ahead? */
bool gpulock_observe_no_change(const struct contender *c);
/* Forgets every fact, and works out where each candidate is asked for, and at what weight. */
int gpulock_observe_afresh(struct contender *c);
const struct ties *gpulock_observe_ties(struct contender *c);
/* Finds out what a decision asks for, and adds whoever is in the way to the watch. */
int gpulock_observe(struct contender *c, const struct decision *decision);

/* idle.c */

int gpulock_observe_outsiders(struct contender *c, const struct decision *decision);

/* act.c */

/*
 * Claims what was decided on, all or nothing. With -EBUSY or -EAGAIN, as from gpulock_claim_take(),
 * one of the candidates is now `lost`.
 */
int gpulock_act_take(struct contender *c, struct decision *decision);
/* Joins the queues, as gpulock_queue_join() does. */
int gpulock_act_join(struct contender *c);
/* Once a tick, shows that the waiter is not stopped. Sets `ticked` if one was due. */
int gpulock_act_tick(struct contender *c);

/* explain.c */

struct title gpulock_explain_title(const struct contender *c, const struct candidate *candidate);
void gpulock_explain(struct contender *c, struct report *report);
/* Sets the message to `prefix` and the reason for the wait, and returns `error` negated. */
int gpulock_explain_failure(struct contender *c, int error, const char *prefix);

/* self.c */

/* -EDEADLK if the contender waits for its own thread, or for the job that it is part of. */
int gpulock_check_self(struct contender *c);

#endif
