/* SPDX-License-Identifier: MIT */
/*
 * A queue in a few lines, with no lock directory. A key is one letter: small for a device, capital
 * for a name. A waiter is known by one letter too. Times are minutes, counted from now.
 */
#ifndef TESTS_POLICY_SKETCH_H
#define TESTS_POLICY_SKETCH_H

#include "queue/build.h"
#include "support/sandbox.h"

#define MINUTES(count) ((int64_t)(count)*60000)
#define HALF (WEIGHT_WHOLE / 2)
#define QUARTER (WEIGHT_WHOLE / 4)
#define PLAIN UINT32_MAX /* as a weight, since 0 means exclusive here */

extern struct queue sketch;

struct holding {
	char key;
	uint32_t weight;
	uid_t user;
	int ran, left; /* `left` is 0 if it has no limit */
	pid_t pid, keeper;
	uint64_t pid_ns;
	bool filler, asleep; /* the second is said of its keeper */
	const struct record *in; /* the holder that it is nested in */
};

struct waiting {
	char name;
	const char *keys;
	unsigned int count; /* 0: all of the keys */
	uint32_t weight;
	uid_t user;
	int duration, waited, at_front;
	uint16_t cedes;
	bool nice, filler, passes, all, force, overdue, stopped, held_up, crowded, looking;
	pid_t pid, parent;
	uint64_t pid_ns;
	bool ancestry_unknown;
	const struct record *token; /* the holder whose token it has */
};

/* Each starts afresh. */
void under_arrival(void);
void under_fair(int patience);

/* In the order of arrival. */
#define holds(...) sketch_holder((struct holding){ .key = __VA_ARGS__ })
#define waits(...) sketch_waiter((struct waiting){ .name = __VA_ARGS__ })
const struct record *sketch_holder(struct holding holding);
void sketch_waiter(struct waiting waiting);
/* These come after the waiters. */
void has_used(uid_t user, int gpu_minutes);
void disable(char key);

/* Sorts the waiters, and returns their names in the order of service. */
const char *order(void);
/* Sorts and plans. Returns each name with its verdict, as in "x:held y:goes z:follows". */
const char *verdicts(void);
/* The same without planning. */
const char *verdicts_so_far(void);
struct waiter *waiter_named(char name);
const struct scope_state *scope_of(char key);

#endif
