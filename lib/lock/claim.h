/* SPDX-License-Identifier: MIT */
/* Taking and giving up one key. Safety is decided here; whose turn it is, elsewhere. */
#ifndef GPULOCK_LOCK_CLAIM_H
#define GPULOCK_LOCK_CLAIM_H

#include "format/record.h"
#include "lock/watch.h"

typedef void stale_record_fn(const struct directory *dir, const char *key,
			     const struct record *record);

struct claim {
	struct scope scope;
	uint64_t grant; /* what admits us to a nested scope */
	uint32_t weight;
	uint32_t slot; /* where we are, or where we will try first */
	uint32_t occupied; /* slots below this looked free but were not, so tries start here */
	bool force; /* take it even if it is disabled */
	bool stamped;
	stale_record_fn *on_stale; /* is given each record that it clears away; may be NULL */
	struct file file;
	int bells[MAX_DEPTH]; /* one for each step of the path */
};

void gpulock_claim_init(struct claim *claim, const struct directory *dir, const char *key);
void gpulock_claim_path(const struct claim *claim, struct path *path);

/* Picks the lowest slot that it may use, without looking at who is there. */
void gpulock_claim_rewind(struct claim *claim);

/*
 * Is there room? Takes nothing. Returns 0 with the occupancy and a slot picked, an error, or -EBUSY
 * after adding the holders to `watch`, which may be NULL.
 */
int gpulock_claim_look(struct claim *claim, struct occupancy *occupancy, struct watch *watch);

/* Watches, as far as is cheap, every holder: any one's leaving may make room for another waiter. */
void gpulock_claim_watch_all(const struct claim *claim, const struct occupancy *occupancy,
			     struct watch *watch);

/*
 * The five steps. -EBUSY: a process is in the way, and was added to `watch`. -EAGAIN: we met
 * another request, or a lock that is not ours. Whatever the result, the claim must be dropped.
 */
int gpulock_claim_take(struct claim *claim, struct record *record, struct watch *watch);

/* Names another process in a claim that is held. */
int gpulock_claim_restamp(struct claim *claim, struct record *record);

/* Gives up the claims, and every mark of theirs on the directory. Untaken ones are harmless. */
int gpulock_claim_drop(struct claim *claims, size_t count);

/* Opens the bells of its slot and its ancestors', as their owner. */
void gpulock_claim_open_bells(struct claim *claim);
/* Closes the descriptors without unlocking. That rings the bells, unless a child has copies. */
void gpulock_claim_forget(struct claim *claim);

#endif
