/* SPDX-License-Identifier: MIT */
/* Who holds and who waits, for onlookers. Reading locks nothing and creates nothing. */
#ifndef GPULOCK_QUEUE_ROSTER_H
#define GPULOCK_QUEUE_ROSTER_H

#include <stdbool.h>
#include <stddef.h>

#include "lock/directory.h"
#include "policy/queue.h"

/* One holder's or waiter's interest in one key. */
struct roster_entry {
	char key[KEY_SIZE];
	bool waiting;
	bool stopped; /* a holder in state T, or a waiter that is being passed over */
	bool keeper_stopped; /* the lock cannot be released until its keeper goes on */
	bool lingering; /* a holder by its record alone, with no kernel lock */
	uint32_t weight;
	unsigned int depth; /* how many holders it is nested within */
	unsigned int needed; /* how many of the keys that it waits for a waiter needs */
	uint64_t order;
	size_t record; /* an index into the roster's records */
};

/* Sorted by key; then holders, oldest first; then waiters, in queue order. */
struct roster {
	struct roster_entry *entries;
	size_t count;
	struct record *records;
	size_t record_count;
	struct queue queue; /* the same people, as the policy sees them */
	bool brief; /* set beforehand, to spare finding out who is stopped */
	uint64_t *keys_read; /* the ids of the keys whose holders are in it */
	size_t keys_read_count;
};

/*
 * Reads the whole directory. Holders of `keys`, and of whatever is waited for, are found even when
 * their files were deleted, with an unknown record. On failure the roster is empty.
 */
int gpulock_roster_read_in(const struct directory *dir, const char *const *keys, size_t key_count,
			   struct roster *roster);
/* The same for the lock directory. A missing one is empty. */
int gpulock_roster_read(const char *const *keys, size_t key_count, struct roster *roster);
/* The holders of one key, without listing the directory. */
int gpulock_roster_read_holders(const struct directory *dir, const char *key,
				struct roster *roster);
/* Adds the holders of a key, unless they are there, and leaves the entries unsorted. */
int gpulock_roster_add_holders(struct roster *roster, const struct directory *dir, const char *key);
void gpulock_roster_sort(struct roster *roster);
/* Gives the queue the time, the policy, what is disabled and who has used what, and sorts it. */
int gpulock_roster_complete(struct roster *roster, const struct directory *dir,
			    struct policy policy);
void gpulock_roster_free(struct roster *roster);

#endif
