/* SPDX-License-Identifier: MIT */
/* Finding the processes that have a GPU open, in one pass over /proc for all devices. */
#ifndef GPULOCK_MONITOR_SCAN_H
#define GPULOCK_MONITOR_SCAN_H

#include "monitor/reading.h"

/* Load is a difference of counters, so a scanner remembers its last pass. */
struct scanner {
	const char *proc; /* "/proc" */
	const struct inventory *inventory;
	struct sample *samples;
	size_t sample_count;
};

/*
 * Builds a reading in `buffer`. Nodes of no known device are left out if the inventory is a
 * vendor's. A driver that hangs can block this, so it is for a child, and not for threads.
 */
int gpulock_scan(struct scanner *scanner, struct buffer *buffer);

/*
 * 1 if the process has any GPU's node open; 0 if it has none, or has gone. A negative errno, such
 * as -EACCES for a setuid program, means that there is no telling. Asks no driver.
 */
int gpulock_scan_has_gpu(pid_t pid);

/* Is this the kernel's first PID namespace, whose numbers every driver gives? */
bool gpulock_scan_is_on_host(void);

#endif
