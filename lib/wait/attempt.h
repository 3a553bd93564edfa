/* SPDX-License-Identifier: MIT */
/* One look at every candidate, and one try for as many as are needed. It never waits. */
#ifndef GPULOCK_WAIT_ATTEMPT_H
#define GPULOCK_WAIT_ATTEMPT_H

#include "queue/queue.h"
#include "wait/wait.h"

/* What is known about one candidate. */
struct standing {
	bool may_pass; /* we hold something that those ahead of us may be waiting for */
	unsigned int free_ticks; /* how many times running it was free, but not our turn */
	bool behind; /* it is an earlier waiter's turn, and we may not pass */
	int64_t ahead; /* that waiter's place */
	uint64_t occupancy;
};

/* A request on its way to being granted. */
struct contender {
	const struct wish *wish;
	struct hold *hold;
	struct ticket ticket;
	struct watch watch;
	bool orphaned; /* the owner of an entry in our token has gone */
	bool ticked; /* this attempt is the first of a tick */
	struct standing standings[MAX_KEYS];
};

/*
 * Returns 0 with the claims held. -EBUSY: what is in the way is in the watch. -EAGAIN: we lost a
 * race, and may win the next. On any failure nothing is held.
 */
int gpulock_attempt(struct contender *c);

#endif
