/* SPDX-License-Identifier: MIT */
/* A request as the lock layer sees it: so many of these keys, on these terms. */
#ifndef GPULOCK_WAIT_WAIT_H
#define GPULOCK_WAIT_WAIT_H

#include "gpulock.h"
#include "lock/hold.h"

/* How much to take, and how to wait for it. */
struct terms {
	uint32_t weight;
	uint64_t memory; /* if not 0, it sets the weight, out of each candidate's capacity */
	int64_t timeout_ms;
	char label[LABEL_SIZE];
	int cancel_fd;
	bool interruptible;
	gpulock_progress_fn *progress;
	void *progress_data;
};

struct candidate {
	char key[KEY_SIZE];
	char title[KEY_SIZE + 24]; /* what messages call it */
	uint64_t capacity;

	/* For the judge. It rates those that are free, whenever enough of them are. */
	bool free;
	uint64_t cost; /* the lowest is taken first */
	char objection[256]; /* if not empty, it is not taken at all */
};

struct wish {
	const struct terms *terms;
	int64_t deadline;
	struct candidate *candidates; /* with distinct keys, in order of preference */
	size_t count, needed;
	int (*judge)(void *data, size_t free_count); /* may be NULL */
	void *judge_data;
};

/* Waits for its turn and takes all that it needs, or nothing. Claim i is candidate i's. */
int gpulock_wish_fulfil(const struct wish *wish, struct hold **hold);

#endif
