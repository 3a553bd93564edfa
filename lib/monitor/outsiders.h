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
	char who[256]; /* if busy: "ci (pid 7, python train.py) with 20G" */
};

/*
 * Fills one result for each selected device. On failure nothing is known: -ETIMEDOUT at `deadline`,
 * -ECANCELED once `cancel_fd` (or -1) is readable.
 */
int gpulock_outsiders_find(const struct inventory *inventory, const struct selection *selection,
			   uint64_t idle_memory, int64_t deadline, int cancel_fd,
			   struct outsiders *results);

#endif
