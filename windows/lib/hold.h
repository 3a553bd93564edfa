/* SPDX-License-Identifier: MIT */
/*
 * A Windows mutex belongs to a thread, and lets that thread in twice. So each lock has a thread of
 * its own, its keeper, which takes the mutexes and does nothing else until it is told to let go.
 */
#ifndef GPULOCK_WINDOWS_HOLD_H
#define GPULOCK_WINDOWS_HOLD_H

#include "claim.h"
#include "wait/wait.h"

struct hold {
	struct hold *next; /* in the process's list, once it is won */
	LONG64 thread; /* that asked for it; 0 if it belongs to none */
	HANDLE keeper, answered, finished; /* a thread, and the events from it and to it */
	HANDLE grant; /* see token.c; or NULL */
	int64_t deadline;
	int result;
	char message[MESSAGE_SIZE];
	size_t needed, count;
	struct claim claims[]; /* one for each key that would do; the marked ones are held */
};

/* Takes `needed` of the keys, or nothing. `deadline` counts unless the timeout is 0. */
int gpulock_hold_take(const char *const *keys, size_t count, size_t needed,
		      const struct gpulock_request *request, int64_t deadline,
		      struct hold **result);
void gpulock_hold_release(struct hold *hold);

/* token.c */

/* Does a lock that this process was started within still hold the key? */
bool gpulock_token_holds(const char *key);

#endif
