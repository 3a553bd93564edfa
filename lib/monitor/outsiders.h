/* SPDX-License-Identifier: MIT */
/* Which of a device's occupants are in the way of a new job. */
#ifndef GPULOCK_MONITOR_OUTSIDERS_H
#define GPULOCK_MONITOR_OUTSIDERS_H

#include "monitor/occupants.h"

#define DEFAULT_IDLE_MEMORY (UINT64_C(1) << 30)
#define BUSY_LOAD 5 /* percent */

struct outsiders {
	bool busy; /* someone is computing, or has at least the idle threshold of memory */
	bool unseen; /* some of that is known by no PID of this namespace */
	uint64_t memory; /* what the busy ones have, in bytes */
	uint64_t harmless; /* what desktops and the excused have, unless they are small */
	uint64_t excess; /* what sharers use beyond their shares */
	uint64_t filler; /* the shares of those that would yield, and their excess */
	char who[256]; /* if busy: "ci (pid 7, python) with 20G" */
};

/* One device, with its occupants judged. */
struct premises {
	const struct meter *meter;
	int64_t unlisted; /* see gpulock_reading_unlisted() */
	const struct occupant *occupants;
	const struct roster_entry *holders;
	size_t occupant_count, holder_count;
	uint64_t idle_memory;
	bool strict; /* with no word from the driver, having the device open counts */
	bool hides_own; /* the driver does not know the requester's job by its PIDs */
};

void gpulock_outsiders_judge(const struct premises *premises, struct outsiders *result);

/* excuses.c */

struct requester {
	bool strict; /* it has asked to wait for everyone that it can */
	bool is_job; /* the caller will use the device itself, and is not about to start a job */
	bool exclusive;
	pid_t owner; /* a running process that the lock is for, or 0 */
	pid_t holders[16]; /* the last that it has seen */
	size_t holder_count;
};

/* Is the process the caller, one that may be waiting for the caller, or part of its job? */
bool gpulock_is_own(const struct requester *requester, const struct use *use);
/* Does it use the lock, and merely keep some memory between its turns? `total` is the device's. */
bool gpulock_takes_turns(const struct requester *requester, const struct use *use, int64_t total);
void gpulock_remember_holder(struct requester *requester, pid_t pid);

#endif
