/* SPDX-License-Identifier: MIT */
/* Which processes here are the people in a roster, and which belong to their jobs. */
#ifndef GPULOCK_MONITOR_JOBS_H
#define GPULOCK_MONITOR_JOBS_H

#include "queue/roster.h"

/* Fills in each entry's PIDs, as the caller numbers them, its user and its whole command line. */
void gpulock_roster_locate(struct roster *roster);

/* A process and its ancestors, nearest first. Starts zeroed, and is read only when needed. */
struct lineage {
	size_t count;
	pid_t pids[256];
};

/* The holder whose job `pid` is part of: its nearest such ancestor. NULL for an outsider. */
const struct roster_entry *gpulock_job_find(const struct roster_entry *holders, size_t count,
					    pid_t pid, struct lineage *lineage);

#endif
