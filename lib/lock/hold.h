/* SPDX-License-Identifier: MIT */
/* The claims that one request has won, and the process's memory of what it holds. */
#ifndef GPULOCK_LOCK_HOLD_H
#define GPULOCK_LOCK_HOLD_H

#include "base/buffer.h"
#include "base/owned.h"
#include "lock/claim.h"

struct hold {
	struct owned owned; /* it is listed once it is won */
	struct directory dir;
	struct record record;
	int64_t taken; /* by this process's monotonic clock */
	bool out_of_turn; /* it was won that way, to end a deadlock */
	char *token; /* as inherited, or NULL */
	size_t count;
	struct claim claims[]; /* one for each key that would do; the stamped ones are held */
};

#define for_each_held(each, hold)                                                                  \
	for (const struct claim *(each) = (hold)->claims; (each) < (hold)->claims + (hold)->count; \
	     (each)++)                                                                             \
		if ((each)->stamped)

/* Opens the directory. The caller initialises every claim. The record is anonymous. */
int gpulock_hold_new(size_t count, const char *label, struct hold **result);
/* Fills in who the caller is, and returns the record. */
const struct record *gpulock_hold_identify(struct hold *hold);
/* Notes that this process has won it and, if `as_thread`, that the calling thread has. */
void gpulock_hold_remember(struct hold *hold, bool as_thread);
/* False in a forked child, which owns none of its parent's locks. */
bool gpulock_hold_is_ours(const struct hold *hold);
/* Gives up what is held, if it is ours. The directory stays open until the hold is freed. */
int gpulock_hold_drop(struct hold *hold);
void gpulock_hold_free(struct hold *hold);

/* Grants descendants a place within the hold, and writes the token that admits them. */
int gpulock_hold_grant(struct hold *hold, struct buffer *token);
/* Writes its record again, after a change. */
int gpulock_hold_restamp(struct hold *hold);
/* Names that process in the record and, if `with_command`, gives its program there. */
int gpulock_hold_set_pid(struct hold *hold, pid_t pid, bool with_command);
/*
 * Like fork(), moving the hold to the child. Returns a negative errno on failure. Until the child
 * names someone, the record holds nothing by itself.
 */
pid_t gpulock_hold_fork(struct hold *hold);
/* The same, but the parent has the hold too. Only one of the two may drop it. */
pid_t gpulock_hold_fork_sharing(struct hold *hold);
/* Is that the id of the scope within one of its claims? */
bool gpulock_hold_encloses(const struct hold *hold, uint64_t inside);
/* Is `fd` one of those of the hold `data`? For gpulock_fd_fork(). */
bool gpulock_hold_has_descriptor(const void *data, int fd);

/* Notes in its records that, should it never release, it is charged until `more_ms` from now. */
void gpulock_hold_witness(const struct hold *hold, int64_t more_ms);
/* Notes that it is not to be charged that way. */
void gpulock_hold_set_charged(const struct hold *hold);

/* Does this process hold anything? */
bool gpulock_hold_any(void);
bool gpulock_hold_any_in_thread(void);
bool gpulock_hold_any_out_of_turn(void);
/* Is the holder with that scope inside it a lock of this process's, but not of this thread's? */
bool gpulock_hold_is_other_threads(uint64_t inside);
/* The longest that it has kept a lock that it has released. */
int64_t gpulock_hold_longest(void);
/* Does it hold anything in another lock directory? */
bool gpulock_hold_any_outside(const struct directory *dir);
/* Does the calling thread itself hold what keeps the claim out? */
bool gpulock_hold_blocks(const struct claim *claim);

#endif
