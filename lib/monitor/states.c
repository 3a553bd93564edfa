// SPDX-License-Identifier: MIT
/* What the policy makes of a snapshot, by the same plan that the waiters follow. */
#include <string.h>

#include "format/offsets.h"
#include "monitor/snapshot.h"
#include "queue/build.h"

static bool is_occupied(const struct resource *resource)
{
	struct premises premises = { .meter = &resource->meter,
				     .unlisted = resource->unlisted,
				     .occupants = resource->occupants,
				     .occupant_count = resource->occupant_count,
				     .idle_memory = DEFAULT_IDLE_MEMORY };
	struct outsiders outsiders;

	gpulock_outsiders_judge(&premises, &outsiders);
	return outsiders.busy;
}

static bool has_only_filler(const struct queue *queue, const char *key)
{
	for_each_holder (holder, queue)
		if (holder->stance == STANCE_STAYS && holder->parent == NO_INDEX &&
		    !strcmp(queue->scopes[holder->scope].key, key))
			return false;
	return true;
}

static enum state state_of(const struct snapshot *snapshot, const struct resource *resource)
{
	if (resource->device && resource->device->health)
		return STATE_UNHEALTHY;
	if (resource->disabling.since)
		return STATE_DISABLED;
	if (!resource->holder_count && is_occupied(resource))
		return STATE_OCCUPIED;
	if (!resource->holder_count && resource->promised_to)
		return STATE_PROMISED;
	if (!resource->holder_count)
		return resource->device && snapshot->sources[SOURCE_TELEMETRY].error == -ETIMEDOUT
			       ? STATE_UNKNOWN
			       : STATE_FREE;
	if (has_only_filler(&snapshot->roster.queue, resource->key))
		return STATE_FILLER;
	/* The first step of a nested holder's path is what it keeps others out with. */
	return resource->holders->record.path.steps[0].weight > WEIGHT_WHOLE ? STATE_HELD
									     : STATE_SHARED;
}

void gpulock_snapshot_plan(struct snapshot *snapshot)
{
	struct queue *queue = &snapshot->roster.queue;
	struct directory dir;
	bool opened = !gpulock_directory_open(&dir, false);

	gpulock_plan(queue, NULL);
	gpulock_forecast(queue);
	for (size_t i = 0; i < snapshot->resource_count; i++) {
		struct resource *resource = &snapshot->resources[i];
		const struct scope_state *scope =
			gpulock_queue_find_scope(queue, gpulock_hash(resource->key));

		if (opened)
			gpulock_disabling_read(&dir, resource->key, &resource->disabling);
		if (scope && !resource->holder_count)
			resource->promised_to = scope->notes.fill.holders ? scope->notes.starter
									  : scope->notes.kept_for;
		resource->state = state_of(snapshot, resource);
	}
	gpulock_directory_close(&dir);
}

const char *gpulock_state_name(enum state state)
{
	static const char *const names[] = {
		[STATE_FREE] = "free",		 [STATE_FILLER] = "filler",
		[STATE_SHARED] = "shared",	 [STATE_HELD] = "held",
		[STATE_PROMISED] = "promised",	 [STATE_DISABLED] = "disabled",
		[STATE_UNHEALTHY] = "unhealthy", [STATE_OCCUPIED] = "occupied",
		[STATE_UNKNOWN] = "unknown",
	};

	return names[state];
}

const char *gpulock_reason_name(const struct waiter *waiter)
{
	static const char *const names[] = {
		[VERDICT_STARTS] = "starting",	   [VERDICT_CLEARING] = "clearing",
		[VERDICT_HELD] = "held",	   [VERDICT_QUEUED] = "queued",
		[VERDICT_OUTSIDERS] = "outsiders", [VERDICT_STOPPED] = "stopped",
		[VERDICT_DISABLED] = "disabled",
	};

	return waiter->nice && waiter->verdict == VERDICT_QUEUED ? "nice" : names[waiter->verdict];
}
