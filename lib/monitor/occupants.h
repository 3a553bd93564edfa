/* SPDX-License-Identifier: MIT */
/* Which of the processes on a device hold its lock, and which are outsiders. */
#ifndef GPULOCK_MONITOR_OCCUPANTS_H
#define GPULOCK_MONITOR_OCCUPANTS_H

#include "monitor/reading.h"
#include "policy/conduct.h"
#include "queue/roster.h"

struct occupant {
	const struct use *use;
	bool outsider;
	const struct roster_entry *holder; /* whose job it is part of; NULL if none, or unknown */
	bool excused; /* see excuses.c */
};

/* Fills in each entry's PIDs, as the caller numbers them, its user and, unless brief, arguments. */
void gpulock_roster_locate(struct roster *roster);
/* Has it the token of the reservation with this digest? 1, 0, or an error if that is hidden. */
int gpulock_job_carries(pid_t pid, uint64_t digest);
/* Fills in the rest of each occupant of one device, given its use. `memory` is the device's. */
void gpulock_occupants_judge(struct occupant *occupants, size_t count,
			     const struct roster_entry *holders, size_t holder_count,
			     int64_t memory);

#endif
