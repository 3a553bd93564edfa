/* SPDX-License-Identifier: MIT */
/* Waiting for so many of some keys, and taking them. */
#ifndef GPULOCK_WAIT_WAIT_H
#define GPULOCK_WAIT_WAIT_H

#include "device/device.h"
#include "gpulock.h"
#include "lock/hold.h"
#include "policy/board.h"
#include "wait/report.h"

/* How much to take of each key, and how to wait for it. */
struct terms {
	uint32_t weight;
	uint64_t memory; /* if not 0, it sets the weight, out of each device's memory */
	enum idleness idleness;
	uint64_t idle_memory;
	int64_t timeout_ms;
	int64_t limit_ms, kill_after_ms; /* set by `run` alone, whose keeper enforces them */
	char label[LABEL_SIZE];
	int cancel_fd;
	bool interruptible, any_thread;
	/* At most one of these is set. The command takes reports as data, and words them itself. */
	gpulock_progress_fn *progress;
	int (*listener)(void *data, int64_t waited_ms, const struct report *report);
	void *progress_data;
};

/* What to take: `needed` of the selected devices or, if there is no inventory, the name. */
struct goal {
	const struct inventory *inventory;
	const struct selection *selection;
	const char *name;
	size_t needed;
	int64_t deadline;
};

/* What a wait ends in. Claim i is of the selection's device i, and is held if it is stamped. */
struct grant {
	struct hold *hold;
	int seat; /* where it waited, or -1. Its files go at the release, to hasten the hand-over */
};

/* Waits for its turn and takes all that it needs, or nothing. */
int gpulock_wait(const struct goal *goal, const struct terms *terms, struct grant *grant);
int gpulock_grant_release(struct grant *grant);

#endif
