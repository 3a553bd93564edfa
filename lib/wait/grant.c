// SPDX-License-Identifier: MIT
#include "wait/grant.h"

#include <stdlib.h>
#include <string.h>

#include "store/history.h"

/* A shorter lock is left out of the history, unless it was a run, so that it costs nothing more. */
#define SHORTEST_RECORDED_MS 1000

static void record(const struct grant *grant, int64_t now)
{
	const struct hold *hold = grant->hold;
	struct history_entry entry = { .queued = MIN(grant->queued_ms, grant->started_ms),
				       .started = grant->started_ms,
				       .ended = MAX(now, grant->started_ms),
				       .ending = grant->ending,
				       .status = grant->status,
				       .label = hold->record.label };
	char program[sizeof(grant->program)];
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
	gpulock_text_clean(program, sizeof(program), grant->program);
	entry.program = program;
	entry.keys = keys.data;
	if (keys.data && !keys.failed)
		gpulock_history_add(&hold->dir, &entry);
	free(keys.data);
}

int gpulock_grant_release(struct grant *grant)
{
	int64_t now = gpulock_clock_wall() / MILLISECOND;
	bool ours = gpulock_hold_is_ours(grant->hold);
	int ret;

	/* First, or whoever decides next would find this job neither running nor ended. */
	if (ours &&
	    (grant->ending != ENDED_RELEASED || now - grant->started_ms > SHORTEST_RECORDED_MS))
		record(grant, now);
	ret = gpulock_hold_drop(grant->hold);
	gpulock_hold_free(grant->hold);
	return ret;
}
