/* SPDX-License-Identifier: MIT */
/*
 * Who may go, and with which devices. Nothing in this folder makes a system call, allocates or
 * reads a clock. A wrong decision can cost fairness, never exclusion: that is the claim's alone.
 */
#ifndef GPULOCK_POLICY_DECIDE_H
#define GPULOCK_POLICY_DECIDE_H

#include "policy/facts.h"

enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_HOLDER,
	OBSTACLE_WAITER,
	OBSTACLE_OUTSIDER,
	OBSTACLE_DISABLED,
};

/* Why a request waits: outsiders, or else what is in the way of its first candidate. */
struct reason {
	enum obstacle obstacle;
	struct candidate *candidate;
	int64_t starter; /* an earlier waiter that is about to choose, or NOBODY */
	bool held_up; /* but for outsiders, it could start */
	bool crowded; /* and so it could, but for the memory that filler has */
};

struct decision {
	enum {
		DECIDE_TAKE, /* the candidates below */
		DECIDE_WAIT, /* for `reason` */
		DECIDE_LOOK, /* find out `fact` about the candidates below, and ask again */
	} action;
	enum fact fact;
	struct reason reason;
	bool planned; /* the queue has its verdicts, which say who else may go */
	size_t count;
	struct candidate *candidates[MAX_KEYS];
};

void gpulock_decide(struct facts *facts, struct decision *decision);
/* Do outsiders leave too little of a candidate, given that holders take up `used`? */
bool gpulock_is_crowded(const struct facts *facts, const struct candidate *candidate,
			uint64_t used);

#endif
