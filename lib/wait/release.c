// SPDX-License-Identifier: MIT
/* Giving up a lock, and adding it to the history. */

#include <stdlib.h>
#include <string.h>

#include "store/history.h"
#include "wait/wait.h"

/* Shorter locks stay out of the history, so that they cost no write. Jobs never do. */
#define SHORTEST_RECORDED_MS 1000

static void record(const struct gpulock_lock *lock, int64_t now)
{
	const struct hold *hold = lock->hold;
	struct history_entry entry = { .queued = MIN(lock->queued_ms, lock->started_ms),
				       .started = lock->started_ms,
				       .ended = MAX(now, lock->started_ms),
				       .ending = lock->ending,
				       .status = lock->status,
				       .label = hold->record.label };
	char program[sizeof(lock->program)];
	struct buffer keys = { 0 };

	for (const struct claim *claim = hold->claims; claim < hold->claims + hold->count;
	     claim++) {
		if (!claim->stamped)
			continue;
		entry.weight = keys.length ? entry.weight : claim->weight;
		if (claim->scope.key[0] != KEY_NAMED && !claim->scope.within.depth)
			entry.total += MIN(claim->weight, WEIGHT_WHOLE);
		if (keys.length)
			gpulock_buffer_add(&keys, ",", 1);
		gpulock_buffer_add(&keys, claim->scope.key, strlen(claim->scope.key));
	}
	/* It may have been cut in the middle of a character. */
	gpulock_text_clean(program, sizeof(program), lock->program);
	entry.program = program;
	entry.keys = keys.data;
	if (keys.data && !keys.failed)
		gpulock_history_add(&hold->dir, &entry);
	free(keys.data);
}

int gpulock_lock_drop(struct gpulock_lock *lock)
{
	int64_t now = gpulock_clock_wall() / MILLISECOND;
	bool ours = gpulock_hold_is_ours(lock->hold);
	int ret;

	/* Before the release, or the next waiter to plan would not charge this job at all. */
	if (ours &&
	    (lock->ending != ENDED_RELEASED || now - lock->started_ms > SHORTEST_RECORDED_MS))
		record(lock, now);
	ret = gpulock_hold_drop(lock->hold);
	gpulock_hold_free(lock->hold);
	return ret;
}
