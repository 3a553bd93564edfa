/* SPDX-License-Identifier: MIT */
/* Everyone who holds or waits, as plain data. The policy keeps its working notes in it too. */
#ifndef GPULOCK_POLICY_LINEUP_H
#define GPULOCK_POLICY_LINEUP_H

#include <stddef.h>

#include "format/ticket.h"

#define NO_INDEX SIZE_MAX

/* A scope: a key, or the inside of a holder. */
struct pool {
	uint64_t scope;

	struct fill fill;
	bool promised;
	size_t reached_before;
};

struct holder {
	size_t pool;
	size_t parent; /* the holder that it is nested in, or NO_INDEX */
	uint64_t inside; /* the id of the scope within it */
	uint32_t weight;
	pid_t pid, keeper; /* 0 once it has left, and only those nested in it remain */
	uint64_t pid_ns;

	bool stuck, reached;
};

/* So much of a pool. */
struct ask {
	uint32_t pool, weight;
};

struct waiter {
	int64_t place;
	size_t first_ask;
	unsigned int ask_count, needed;
	size_t identity;
	bool stopped;

	bool stuck, reached;
};

struct identity {
	pid_t pid;
	uint64_t pid_ns;
	struct ties ties;
};

struct lineup {
	bool partial; /* a holder has no record, or a waiter's scope is unknown */
	struct pool *pools;
	struct holder *holders; /* each after its parent */
	struct waiter *waiters; /* in the order of service */
	struct ask *asks;
	struct identity *identities;
	size_t pool_count, holder_count, waiter_count, ask_count, identity_count;
};

#define for_each_ask(ask, lineup, waiter)                                    \
	for (const struct ask *(ask) = (lineup)->asks + (waiter)->first_ask; \
	     (ask) < (lineup)->asks + (waiter)->first_ask + (waiter)->ask_count; (ask)++)

/*
 * Would the waiter at `place` wait for ever, in a circle that leads back through something that it
 * holds? True as well where the lineup shows too little to rule that out.
 */
bool gpulock_is_deadlocked(struct lineup *lineup, int64_t place);

#endif
