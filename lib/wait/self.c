// SPDX-License-Identifier: MIT
/* Waits that can never end, because the waiter is itself what is in the way. */
#include "queue/roster.h"
#include "wait/steps.h"

/* An enclosing job whose keeper was killed holds on by its record, but can grant nothing. */
static bool is_behind_own_job(const struct claim *claim)
{
	struct occupancy occupancy = { 0 };
	struct roster holders = { 0 };

	gpulock_roster_add_holders(&holders, claim->file.dir, claim->scope.key);
	for (size_t i = 0; i < holders.holder_count; i++) {
		const struct record *record = &holders.holders[i].record;
		const struct step *step = gpulock_path_step_in(&record->path, &claim->scope.within);

		if (step && holders.holders[i].lingering &&
		    gpulock_proc_is_ancestor(record->process.pid))
			gpulock_occupancy_add(&occupancy, *step);
	}
	gpulock_roster_free(&holders);
	return !fill_admits(occupancy.fill, claim->weight);
}

int gpulock_check_self(struct wait *wait)
{
	const char *why = "this thread would wait for ever on its own lock: ";
	size_t possible = 0;

	if (!wait->orphaned && !gpulock_hold_any())
		return 0;
	for_each_candidate (candidate, &wait->facts) {
		if (wait->orphaned && is_behind_own_job(candidate->claim))
			why = "the enclosing lock has lost its keeper, and cannot be entered: ";
		else
			possible += !candidate->unfit && !gpulock_hold_blocks(candidate->claim);
	}
	return possible < wait->count ? gpulock_explain_failure(wait, EDEADLK, why) : 0;
}
