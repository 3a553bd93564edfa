/* SPDX-License-Identifier: MIT */
/* Which processes here are the people in a roster, and which belong to their jobs. */
#ifndef GPULOCK_MONITOR_JOBS_H
#define GPULOCK_MONITOR_JOBS_H

#include "queue/roster.h"

/* A record's processes as the caller numbers them; 0 for one that cannot be found. */
struct party {
	pid_t pid, keeper;
	bool foreign; /* the record is from another PID namespace */
	bool stopped, keeper_stopped; /* only for a foreign one: the roster knows the rest */
	const struct roster_entry *entry; /* one of those that have this record */
	char user[USER_SIZE]; /* empty if unknown */
};

/* One party for each of the roster's records. The caller frees them. */
int gpulock_parties_find(const struct roster *roster, struct party **parties);

/* A process and its ancestors, nearest first. Starts zeroed, and is read only when needed. */
struct lineage {
	size_t count;
	pid_t pids[256];
};

/* The holder whose job `pid` is part of: its nearest such ancestor. NULL for an outsider. */
const struct roster_entry *gpulock_job_find(const struct roster_entry *holders, size_t count,
					    const struct party *parties, pid_t pid,
					    struct lineage *lineage);

#endif
