// SPDX-License-Identifier: MIT
#include "monitor/occupants.h"

#include <errno.h>
#include <signal.h>

/* One process may be a nested holder too, or the keeper of several. */
static const struct roster_entry *holder_named(const struct roster_entry *holders, size_t count,
					       pid_t pid)
{
	const struct roster_entry *named = NULL, *kept = NULL;

	for (const struct roster_entry *holder = holders; holder < holders + count; holder++) {
		if (holder->pid == pid && (!named || holder->depth > named->depth))
			named = holder;
		if (holder->keeper == pid && !kept)
			kept = holder;
	}
	return named ? named : kept;
}

/* The holder whose job `pid` is part of: its nearest such ancestor. NULL for an outsider. */
static const struct roster_entry *job_of(const struct roster_entry *holders, size_t count,
					 pid_t pid)
{
	struct proc_stat stat = { .parent = pid };

	for (int left = MOST_GENERATIONS; count && left && stat.parent > 0; left--) {
		const struct roster_entry *holder = holder_named(holders, count, stat.parent);

		if (holder || gpulock_proc_stat(stat.parent, &stat))
			return holder;
	}
	return NULL;
}

/* A holder in another lock directory, or whose file was deleted. */
static bool is_nameless(const struct roster_entry *holder)
{
	return !holder->record.process.pid;
}

/* Are the holders entitled to this much of the memory? A plain share has no limit. */
static bool are_entitled(const struct roster_entry *holders, size_t count, bool only_nameless,
			 int64_t used, int64_t memory)
{
	int64_t room = 0;

	for (const struct roster_entry *holder = holders; holder < holders + count; holder++) {
		if (holder->depth || (only_nameless && !is_nameless(holder)))
			continue;
		if (!holder->weight || memory == UNKNOWN)
			return true;
		room += memory / WEIGHT_WHOLE * holder->weight + CONTEXT_ALLOWANCE;
		if (used <= room)
			return true;
	}
	return false;
}

/* The driver is asked before the locks are read, so a job may have ended in between. */
static bool has_just_ended(const struct use *use)
{
	return !use->foreign && kill(use->pid, 0) && errno == ESRCH;
}

/* Only its own user can see a process's token. Others take that user's for the reservation's. */
static const struct roster_entry *find_reservation(const struct roster_entry *holders, size_t count,
						   const struct use *use)
{
	for (const struct roster_entry *holder = holders; holder < holders + count; holder++) {
		uint64_t digest = holder->record.reserved;
		int carries = digest ? gpulock_job_carries(use->pid, digest) : 0;

		if (carries > 0 || (carries < 0 && use->uid == holder->record.uid))
			return holder;
	}
	return NULL;
}

void gpulock_occupants_judge(struct occupant *occupants, size_t count,
			     const struct roster_entry *holders, size_t holder_count,
			     int64_t memory)
{
	int64_t foreign = 0, unclaimed = 0;
	bool recognised = false, all, by_other_pids;

	for (struct occupant *occupant = occupants; occupant < occupants + count; occupant++) {
		const struct use *use = occupant->use;

		occupant->holder = use->foreign ? NULL : job_of(holders, holder_count, use->pid);
		if (!occupant->holder && !use->foreign)
			occupant->holder = find_reservation(holders, holder_count, use);
		occupant->outsider = !occupant->holder && !has_just_ended(use);
		if (use->foreign)
			foreign = gpulock_amount_add(foreign, use->memory);
		if (occupant->outsider && !is_desktop(use))
			unclaimed = gpulock_amount_add(unclaimed, use->memory);
		recognised |= occupant->holder && use->listed;
	}
	/* Any process could belong to a holder that has no record. */
	all = are_entitled(holders, holder_count, true, unclaimed, memory);
	/* If the driver gives no holder's process by its PID here, it may give them by others. */
	by_other_pids = !recognised && are_entitled(holders, holder_count, false, foreign, memory);
	for (struct occupant *occupant = occupants; occupant < occupants + count; occupant++) {
		if (!occupant->outsider || !(all || (by_other_pids && occupant->use->foreign)) ||
		    is_desktop(occupant->use))
			continue;
		occupant->outsider = false;
		occupant->holder = holder_count == 1 ? holders : NULL;
	}
}
