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

#endif
