/* SPDX-License-Identifier: MIT */
/* Waiting for so many of some keys, and taking them. */
#ifndef GPULOCK_WAIT_WAIT_H
#define GPULOCK_WAIT_WAIT_H

#include "device/device.h"
#include "gpulock.h"
#include "policy/facts.h"
#include "wait/grant.h"
#include "wait/report.h"

#define DEFAULT_KILL_AFTER_MS 10000

/* How much to take of each key, and how to wait for it. */
struct terms {
	uint32_t weight;
	uint64_t memory; /* if not 0, it sets the weight, out of each device's memory */
	enum idleness idleness;
	uint64_t idle_memory;
	enum packing packing;
	bool nice;
	bool force; /* take a device even if it is disabled */
	int64_t timeout_ms;
	int64_t limit_ms, kill_after_ms; /* only `run` sets a limit, since it takes a keeper */
	char label[LABEL_SIZE];
	int cancel_fd;
	bool interruptible, any_thread;
	bool anonymous; /* it will name another holder at once, so only its ticket says who it is */
	/* At most one of these is set. The command takes reports as data, and words them itself. */
	gpulock_progress_fn *progress;
	int (*listener)(void *data, int64_t waited_ms, const struct report *report);
	void *progress_data;
	bool terse; /* the listener has no use for an outlook */
};

/* What to take: `needed` of the selected devices or, if there is no inventory, the name. */
struct goal {
	struct inventory *inventory; /* kept up to date with what the driver says */
	const struct selection *selection;
	const char *name;
	size_t needed;
	bool listed; /* the request named its devices */
	bool examine; /* ask the driver about health just before taking them */
	bool all; /* it needs those that are enabled, however few */
	int64_t deadline;
};

/* Waits for its turn and takes all that it needs, or nothing. */
int gpulock_wait(const struct goal *goal, const struct terms *terms, struct grant *grant);

#endif
