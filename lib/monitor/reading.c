// SPDX-License-Identifier: MIT
#include "monitor/reading.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/record.h"

/* More in a second than this is no traffic, but a count that went back. */
#define MAX_RATE 1e15

const struct meter gpulock_meter_unknown = {
	.memory_total = UNKNOWN,
	.memory_used = UNKNOWN,
	.load = UNKNOWN,
	.traffic = { { .total = UNKNOWN, .rate = UNKNOWN }, { .total = UNKNOWN, .rate = UNKNOWN } },
};

static struct reading *reading_in(struct buffer *buffer)
{
	return buffer->failed ? NULL : (struct reading *)buffer->data;
}

void gpulock_reading_start(struct buffer *buffer)
{
	static struct reading empty; /* never written, but too large to be stored as a constant */

	gpulock_buffer_add(buffer, &empty, sizeof(empty));
	for (size_t i = 0; !buffer->failed && i < MAX_DEVICES; i++)
		reading_in(buffer)->meters[i] = gpulock_meter_unknown;
}

void gpulock_reading_add(struct buffer *buffer, const struct use *use)
{
	gpulock_buffer_add(buffer, use, sizeof(*use));
	if (reading_in(buffer))
		reading_in(buffer)->count++;
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	if (a->foreign != b->foreign)
		return COMPARE(a->foreign, b->foreign);
	if (a->device != NO_DEVICE || b->device != NO_DEVICE)
		return COMPARE(a->device, b->device);
	if (a->node.kind != b->node.kind)
		return COMPARE(a->node.kind, b->node.kind);
	return COMPARE(a->node.minor, b->node.minor);
}

size_t gpulock_uses_merge(struct use *uses, size_t count)
{
	size_t last = 0;

	if (!count)
		return 0;
	qsort(uses, count, sizeof(*uses), compare_uses);
	for (size_t i = 1; i < count; i++) {
		struct use *use = &uses[last];

		if (compare_uses(use, &uses[i])) {
			uses[++last] = uses[i];
			continue;
		}
		use->listed |= uses[i].listed;
		use->graphics |= uses[i].graphics;
		use->compute |= uses[i].compute;
		use->mps |= uses[i].mps;
		use->active = MAX(use->active, uses[i].active);
		if (use->listed) {
			use->load = MAX(use->load, uses[i].load);
			use->memory = MAX(use->memory, uses[i].memory);
		} else {
			/* Each is one of the process's DRM clients. */
			use->load = (int)MIN(gpulock_amount_add(use->load, uses[i].load), 100);
			use->memory = gpulock_amount_add(use->memory, uses[i].memory);
		}
	}
	return last + 1;
}

int64_t gpulock_amount_add(int64_t a, int64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? MAX(a, b) : MIN(a + b, MAX_AMOUNT);
}

void gpulock_counter_update(struct counter *counter, bool known, uint64_t count, uint64_t unit,
			    int64_t time)
{
	/* This is right across a wrap. After a reset it is absurd, and one rate stays unknown. */
	double amount = (double)(count - counter->count) * (double)unit;
	double seconds = (double)(time - counter->time) / SECOND;
	bool has_rate = known && counter->total != UNKNOWN && count - counter->count <= INT64_MAX &&
			amount < MAX_RATE * seconds;

	counter->rate = has_rate ? (int64_t)(amount / seconds) : UNKNOWN;
	counter->total = known ? (int64_t)(count * unit & INT64_MAX) : UNKNOWN;
	counter->count = count;
	counter->time = time;
}

static uid_t owner_of(pid_t pid)
{
	char status[512];
	const char *field;
	uint64_t uid;

	gpulock_read_path(AT_FDCWD, status, sizeof(status), "/proc/%d/status", pid);
	field = gpulock_text_field(status, "Uid:");
	return field && gpulock_text_number(&field, 10, UINT32_MAX, &uid)
		       ? gpulock_user_outside((uid_t)uid)
		       : UID_UNKNOWN;
}

/* Neighbours in PID order mostly have one owner, and often are one process. */
static void look_up(struct use *use, const struct use *previous)
{
	bool again = previous && previous->pid == use->pid && !previous->foreign;

	use->uid = use->foreign ? UID_UNKNOWN : again ? previous->uid : owner_of(use->pid);
	if (use->uid == UID_UNKNOWN)
		return;
	if (previous && previous->uid == use->uid)
		memcpy(use->user, previous->user, sizeof(use->user));
	else
		gpulock_user_name(use->uid, use->user);
	if (again)
		memcpy(use->command, previous->command, sizeof(use->command));
	else
		gpulock_proc_command(use->pid, 0, use->command);
}

int gpulock_reading_finish(struct buffer *buffer, bool partial)
{
	struct reading *reading = reading_in(buffer);

	if (!reading)
		return failure_memory();
	reading->partial = partial;
	reading->count = gpulock_uses_merge(reading->uses, reading->count);
	buffer->length = sizeof(*reading) + reading->count * sizeof(struct use);
	for (size_t i = 0; i < reading->count; i++)
		look_up(&reading->uses[i], i ? &reading->uses[i - 1] : NULL);
	return 0;
}

bool gpulock_has_library(pid_t pid)
{
	char path[32], line[512];
	bool found = false;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "re");
	while (maps && !found && fgets(line, sizeof(line), maps))
		found = strstr(line, "/libgpulock.so");
	if (maps)
		fclose(maps);
	return found;
}

void gpulock_reading_find_libraries(struct reading *reading)
{
	for (struct use *use = reading->uses; use < reading->uses + reading->count; use++)
		use->has_library = !use->foreign && gpulock_has_library(use->pid);
}

void gpulock_reading_apply(const struct reading *telemetry, struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const struct condition *condition = &telemetry->conditions[i];
		struct device *device = &inventory->devices[i];

		device->health = condition->health;
		device->exclusive = condition->exclusive;
		memcpy(device->links, condition->links, sizeof(device->links));
		if (!device->memory)
			device->memory = (uint64_t)MAX(telemetry->meters[i].memory_total, 0);
	}
}

int64_t gpulock_reading_unlisted(const struct reading *reading, size_t device)
{
	const struct meter *meter = &reading->meters[device];
	int64_t unlisted = meter->keeps_pages || meter->lists_every_job ? 0 : meter->memory_used;

	for (size_t i = 0; i < reading->count && unlisted > 0; i++)
		if (reading->uses[i].device == device)
			unlisted -= MAX(reading->uses[i].memory, 0);
	return MAX(unlisted, 0);
}
