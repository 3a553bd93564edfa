// SPDX-License-Identifier: MIT
/* Giving up a lock, and adding it to the history. */

#include <stdlib.h>
#include <string.h>

#include "store/history.h"
#include "wait/wait.h"

static void record(const struct gpulock_lock *lock, int64_t length)
{
	const struct hold *hold = lock->hold;
	struct history_entry entry =
		gpulock_history_entry(&hold->record, gpulock_moment_now(), length);
	char program[sizeof(lock->program)];
	struct buffer keys = { 0 };

	for_each_held (claim, hold) {
		entry.weight = keys.length ? entry.weight : claim->weight;
		if (claim->scope.key[0] != KEY_NAMED && !claim->scope.within.depth)
			entry.total += MIN(claim->weight, WEIGHT_WHOLE);
		if (keys.length)
			gpulock_buffer_add(&keys, ",", 1);
		gpulock_buffer_add(&keys, claim->scope.key, strlen(claim->scope.key));
	}
	/* It may have been cut in the middle of a character. */
	gpulock_text_clean(program, sizeof(program), lock->program);
	entry.ending = lock->ending;
	entry.status = lock->status;
	entry.measures = lock->measures;
	entry.program = program;
	entry.keys = keys.data;
	/* Or a kill before the release would have it charged twice. */
	gpulock_hold_set_charged(hold);
	if (keys.data && !keys.failed)
		gpulock_history_add(&hold->dir, &entry);
	free(keys.data);
}

int gpulock_lock_drop(struct gpulock_lock *lock)
{
	int64_t length = (gpulock_clock_now() - lock->hold->taken) / MILLISECOND;
	int ret;

	/* Before the release, or the next waiter to plan would not charge this job at all. */
	if ((lock->ending != ENDED_RELEASED || length > SHORTEST_RECORDED_MS) &&
	    gpulock_hold_is_ours(lock->hold))
		record(lock, length);
	ret = gpulock_hold_drop(lock->hold);
	gpulock_hold_free(lock->hold);
	return ret;
}
