/* SPDX-License-Identifier: MIT */
/* Who uses a device without holding its lock. Starts no thread, so locking may call it. */
#ifndef GPULOCK_MONITOR_OUTSIDERS_H
#define GPULOCK_MONITOR_OUTSIDERS_H

#include <stdbool.h>
#include <stdint.h>

#include "device/device.h"

#define DEFAULT_IDLE_MEMORY (UINT64_C(1) << 30)

struct outsiders {
	bool busy; /* someone is computing, or has at least the idle threshold of memory */
	uint64_t memory; /* what the busy ones have, in bytes */
	char who[256]; /* if busy: "ci (pid 7, python) with 20G" */
};

/* One look at some devices. The caller sets all but the last member, which starts NULL. */
struct inquiry {
	const struct inventory *inventory;
	const struct selection *selection;
	uint64_t idle_memory;
	int64_t deadline;
	int cancel_fd;
	struct survey *survey;
};

/*
 * Fills one result for each selected device. -EINPROGRESS at `pause`: call it again to go on. On
 * failure nothing is known: -ETIMEDOUT at the deadline, -ECANCELED once `cancel_fd` is readable.
 */
int gpulock_outsiders_find(struct inquiry *inquiry, int64_t pause, struct outsiders *results);
/*
 * The same look has told the selected devices' health and modes, and whether any other is gone;
 * also their NVLinks, if the inventory was read with NEED_LINKS. This writes that into it.
 */
void gpulock_inquiry_apply(const struct inquiry *inquiry, struct inventory *inventory);
/* Ends the inquiry, finished or not. */
void gpulock_inquiry_end(struct inquiry *inquiry);

#endif
