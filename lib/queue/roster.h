/* SPDX-License-Identifier: MIT */
/* Who holds and who waits, for onlookers. Reading only notes in records that they were seen. */
#ifndef GPULOCK_QUEUE_ROSTER_H
#define GPULOCK_QUEUE_ROSTER_H

#include "lock/directory.h"
#include "policy/queue.h"

/* A waiter, or a holder of one key. */
struct roster_entry {
	struct record record;
	int64_t order; /* a waiter's place; for a holder, lower is older */
	bool stopped; /* a holder in state T, or a waiter that is being passed over */

	/* A holder's. */
	char key[KEY_SIZE];
	uint32_t weight;
	unsigned int depth; /* how many holders it is nested within */
	bool keeper_stopped; /* the lock cannot be released until its keeper goes on */
	bool lingering; /* it holds by its record alone, with no kernel lock */
	bool elsewhere; /* it has no record here, and probably one in another lock directory */

	/* A waiter's. */
	struct waiter *waiter; /* in the roster's queue; NULL for a holder */
	struct ancestry ancestry;

	/* As the caller knows it, after gpulock_roster_locate(). */
	pid_t pid, keeper; /* 0 if they cannot be found */
	bool foreign; /* the record is from another PID namespace */
	char user[USER_SIZE]; /* empty if unknown */
};

/* Starts zeroed. */
struct roster {
	struct roster_entry *holders; /* by key, and then oldest first */
	struct roster_entry *waiters; /* in the order of arrival */
	size_t holder_count, waiter_count;
	struct queue queue; /* the same people, as the policy sees them */

	bool brief; /* set beforehand, to skip who is stopped, and their arguments */
	bool settles; /* likewise, to clear stale records away and charge their holders */
	uint64_t *keys_read; /* the ids of the keys whose holders are in it */
	size_t keys_read_count;
	struct ancestry *ancestries; /* of a few waiters, where there are no entries for them */
};

/*
 * Reads the whole directory. Holders of `keys`, and of whatever is waited for, are found even when
 * their files were deleted, with an unknown record. On failure the roster is empty.
 */
int gpulock_roster_read_in(const struct directory *dir, const char *const *keys, size_t key_count,
			   struct roster *roster);

/* The same for the lock directory. A missing one is empty. */
int gpulock_roster_read(const char *const *keys, size_t key_count, struct roster *roster);

/* Looks at a key's holders only to note who is there, and to charge those who have gone. */
void gpulock_roster_visit(const struct directory *dir, const char *key);

/* Adds the holders of one key, unless they are there, without listing the directory. */
int gpulock_roster_add_holders(struct roster *roster, const struct directory *dir, const char *key);

/*
 * Gives the queue the holders of all that is waited for, the time, the policy, what is disabled and
 * who has used what, and sorts it.
 */
int gpulock_roster_complete(struct roster *roster, const struct directory *dir,
			    struct policy policy);

void gpulock_roster_free(struct roster *roster);

/* For a roster of the whole directory. */
static inline const struct roster_entry *entry_of(const struct roster *roster,
						  const struct waiter *waiter)
{
	return &roster->waiters[waiter->entry];
}

#endif
