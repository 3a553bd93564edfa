// SPDX-License-Identifier: MIT
#include "monitor/occupants.h"

/* A job's contexts come on top of what it allocates. */
#define OVERHEAD (INT64_C(1) << 30)

/* Are the holders entitled to this much of the memory? A plain share has no limit. */
static bool are_entitled(const struct roster_entry *holders, size_t count, int64_t used,
			 int64_t memory)
{
	int64_t room = 0;

	for (const struct roster_entry *holder = holders; holder < holders + count; holder++) {
		if (holder->depth)
			continue;
		if (!holder->weight || memory == UNKNOWN)
			return true;
		room += memory / WEIGHT_WHOLE * holder->weight + OVERHEAD;
		if (used <= room)
			return true;
	}
	return false;
}

void gpulock_occupants_judge(struct occupant *occupants, size_t count,
			     const struct roster_entry *holders, size_t holder_count,
			     int64_t memory)
{
	struct lineage lineage = { 0 };
	bool recognised = false;
	int64_t foreign = 0;

	for (struct occupant *occupant = occupants; occupant < occupants + count; occupant++) {
		const struct use *use = occupant->use;

		occupant->holder =
			use->foreign ? NULL
				     : gpulock_job_find(holders, holder_count, use->pid, &lineage);
		occupant->outsider = !occupant->holder;
		if (use->foreign)
			foreign = gpulock_amount_add(foreign, use->memory);
		recognised |= occupant->holder && use->listed;
	}
	/* If the driver gives no holder's process by its PID here, it may give them by others. */
	if (recognised || !are_entitled(holders, holder_count, foreign, memory))
		return;
	for (struct occupant *occupant = occupants; occupant < occupants + count; occupant++) {
		if (!occupant->use->foreign)
			continue;
		occupant->outsider = false;
		occupant->holder = holder_count == 1 ? holders : NULL;
	}
}
