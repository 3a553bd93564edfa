/* SPDX-License-Identifier: MIT */
/* All that a decision rests on, as plain data. Whoever asks fills it in, as far as it is needed. */
#ifndef GPULOCK_POLICY_BOARD_H
#define GPULOCK_POLICY_BOARD_H

#include "policy/lineup.h"

#define NOBODY INT64_C(-1) /* in place of a waiter's place */

/* What can be found out about a candidate, cheapest first. */
enum fact {
	FACT_TURN = 0x1, /* `ahead` */
	FACT_FILL = 0x2, /* `fill` and `unused_ticks` */
	FACT_LINEUP = 0x4, /* not about any one candidate: the board's `lineup` */
	FACT_OUTSIDERS = 0x8, /* `outsiders` */
};

/* A device or name that the request could take. */
struct candidate {
	/* The policy does not follow these. */
	const struct device *device; /* NULL for a name */
	struct claim *claim;

	uint64_t scope; /* the id of where it is asked for */
	uint32_t weight; /* how much of that */
	bool too_small; /* it can never hold the request, so it is not queued for */
	bool may_pass; /* the requester holds something that earlier waiters may be waiting for */

	unsigned int known; /* the facts that are filled in */
	int64_t ahead; /* the nearest earlier waiter for it, or NOBODY */
	struct fill fill;
	unsigned int unused_ticks; /* how many times running it had room, but someone was ahead */
	uint64_t outsiders; /* 0 if nobody uses it without a lock; else their memory plus one */
	bool lost; /* it looked free, but could not be claimed */
};

enum idleness {
	IDLE_IGNORED,
	IDLE_PREFERRED, /* given a choice, avoid outsiders */
	IDLE_REQUIRED,
};

/* One request. */
struct demand {
	size_t needed; /* how many of the candidates */
	enum idleness idleness;
	int64_t place; /* LAST_PLACE until it has one */
};

struct board {
	struct candidate *candidates; /* with distinct keys, in order of preference */
	size_t candidate_count;
	struct lineup *lineup; /* NULL until it is asked for */
};

#define for_each_candidate(candidate, board)                       \
	for (struct candidate * (candidate) = (board)->candidates; \
	     (candidate) < (board)->candidates + (board)->candidate_count; (candidate)++)

#endif
