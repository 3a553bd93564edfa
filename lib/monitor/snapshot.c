// SPDX-License-Identifier: MIT
#include "monitor/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lock/directory.h"
#include "monitor/traffic.h"

static int produce_rdma(void *data, struct buffer *answer)
{
	struct rdma *rdma = &((struct survey *)data)->rdma;
	int error = gpulock_rdma_read("", rdma);

	if (rdma->count)
		gpulock_buffer_add(answer, rdma->ports, rdma->count * sizeof(*rdma->ports));
	return error;
}

static void refine_rdma(void *data, unsigned int step, struct buffer *answer)
{
	struct rdma *rdma = &((struct survey *)data)->rdma;

	(void)step;
	gpulock_rdma_find_owners(rdma);
	if (rdma->count)
		memcpy(answer->data, rdma->ports, answer->length);
}

/* The counters are added here, so that a program that only locks does not link them. */
int gpulock_snapshot_survey(struct survey **survey)
{
	int error = gpulock_survey_new(survey);

	if (error)
		return error;
	(*survey)->telemetry.count_traffic = gpulock_traffic_count;
	(*survey)->reporters[SOURCE_TELEMETRY].steps = STEP_HEALTH | STEP_LINKS | STEP_TRAFFIC;
	if (!access(RDMA_CLASS, F_OK))
		(*survey)->reporters[SOURCE_RDMA] = (struct reporter){
			.subject = "an RDMA adapter",
			.produce = produce_rdma,
			.refine = refine_rdma,
			.steps = 1,
			.data = *survey,
		};
	return 0;
}

static void read_locks(struct snapshot *snapshot)
{
	const struct inventory *inventory = &snapshot->inventory;
	struct outcome *outcome = &snapshot->sources[SOURCE_LOCKS];
	const char *keys[MAX_DEVICES];
	struct directory dir;
	int error;

	for (size_t i = 0; i < inventory->count; i++)
		keys[i] = inventory->devices[i].id;
	error = gpulock_directory_open(&dir, false);
	/* With no directory here, a card may still be held in another. */
	if (!error || error == -ENOENT)
		error = inventory->kind == DEVICE_NVIDIA ? gpulock_directory_add_driver(&dir) : 0;
	if (!error)
		error = gpulock_roster_read_in(&dir, keys, inventory->count, &snapshot->roster);
	gpulock_directory_close(&dir);
	memcpy(snapshot->directory, dir.path, sizeof(dir.path));
	gpulock_outcome_set(outcome, error);
	outcome->time = snapshot->time = gpulock_clock_wall();
}

static struct resource *add_resource(struct snapshot *snapshot, const char *key)
{
	struct resource *resource = &snapshot->resources[snapshot->resource_count++];

	*resource =
		(struct resource){ .key = key, .meter = gpulock_meter_unknown, .idle = UNKNOWN };
	return resource;
}

static void add_devices(struct snapshot *snapshot, const struct reading *telemetry)
{
	for (size_t i = 0; i < snapshot->inventory.count; i++) {
		const struct device *device = &snapshot->inventory.devices[i];
		struct resource *resource = add_resource(snapshot, device->id);

		resource->device = device;
		if (telemetry)
			resource->meter = telemetry->meters[i];
		resource->unlisted = telemetry ? gpulock_reading_unlisted(telemetry, i) : 0;
		if (resource->meter.memory_total == UNKNOWN && device->memory)
			resource->meter.memory_total = (int64_t)MIN(device->memory, MAX_AMOUNT);
	}
}

static struct resource *resource_for(const struct snapshot *snapshot, const char *key)
{
	for (size_t i = 0; i < snapshot->resource_count; i++)
		if (!strcmp(snapshot->resources[i].key, key))
			return &snapshot->resources[i];
	return NULL;
}

/* Devices before names. */
static int by_key(const void *first, const void *second)
{
	const struct resource *a = first, *b = second;
	int named = (a->key[0] == KEY_NAMED) - (b->key[0] == KEY_NAMED);

	return named ? named : strcmp(a->key, b->key);
}

/* Each keeper counts from its own start, and the shortest count is the surest. */
static void note_idleness(struct resource *resource, const struct record *record, int64_t uptime)
{
	int64_t idle = MAX(uptime - record->idle, 0) / 1000;

	if (record->idle && !resource->meter.load)
		resource->idle = resource->idle == UNKNOWN ? idle : MIN(resource->idle, idle);
}

static void add_locks(struct snapshot *snapshot)
{
	const struct roster *roster = &snapshot->roster;
	const struct queue *queue = &roster->queue;
	size_t known = snapshot->inventory.count;
	int64_t uptime = gpulock_moment_now().uptime;

	for (size_t i = 0; i < queue->scope_count; i++)
		if (!resource_for(snapshot, queue->scopes[i].key))
			add_resource(snapshot, queue->scopes[i].key);
	qsort(snapshot->resources + known, snapshot->resource_count - known,
	      sizeof(struct resource), by_key);
	for (size_t i = 0; i < snapshot->resource_count; i++)
		snapshot->device_count += snapshot->resources[i].key[0] != KEY_NAMED;

	for (size_t i = 0; i < roster->holder_count; i++) {
		struct resource *resource = resource_for(snapshot, roster->holders[i].key);

		if (!resource->holder_count++)
			resource->holders = &roster->holders[i];
		note_idleness(resource, &roster->holders[i].record, uptime);
	}
}

static int list_resources(struct snapshot *snapshot, const struct reading *telemetry)
{
	size_t most = snapshot->inventory.count + snapshot->roster.queue.scope_count + 1;

	snapshot->resources = calloc(most, sizeof(struct resource));
	snapshot->resource_count = 0;
	if (!snapshot->resources)
		return failure_memory();
	add_devices(snapshot, telemetry);
	add_locks(snapshot);
	return 0;
}

static int merge_readings(struct snapshot *snapshot, const struct survey *survey)
{
	const struct reading *telemetry = gpulock_survey_reading(survey, SOURCE_TELEMETRY);
	const struct reading *scan = gpulock_survey_reading(survey, SOURCE_SCAN);
	size_t count = 0, most = (telemetry ? telemetry->count : 0) + (scan ? scan->count : 0);

	snapshot->partial = !scan || scan->partial;
	snapshot->uses = calloc(most + 1, sizeof(struct use));
	if (!snapshot->uses)
		return failure_memory();
	for (size_t i = 0; telemetry && i < telemetry->count; i++)
		snapshot->uses[count++] = telemetry->uses[i];
	for (size_t i = 0; scan && i < scan->count; i++)
		snapshot->uses[count++] = scan->uses[i];
	snapshot->use_count = gpulock_uses_merge(snapshot->uses, count);
	return 0;
}

/* A process that the driver does not list is not using the device, if its PIDs are ours. */
static void judge_occupants(struct snapshot *snapshot, struct resource *resource)
{
	bool complete = resource->meter.listed;

	for (size_t i = 0; i < resource->occupant_count; i++)
		complete &= !resource->occupants[i].use->foreign;
	for (size_t i = 0; complete && i < resource->occupant_count; i++) {
		struct use *use = &snapshot->uses[resource->occupants[i].use - snapshot->uses];

		use->active = MAX(use->active, 0);
	}
	gpulock_occupants_judge(resource->occupants, resource->occupant_count, resource->holders,
				resource->holder_count, resource->meter.memory_total);
}

static int place_occupants(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->use_count; i++) {
		const struct use *use = &snapshot->uses[i];
		struct resource *resource = use->device == NO_DEVICE
						    ? &snapshot->unplaced
						    : &snapshot->resources[use->device];
		int error = array_append(resource->occupants, resource->occupant_count,
					 { .use = use, .outsider = true });

		if (error)
			return error;
	}
	for (size_t i = 0; i < snapshot->inventory.count; i++)
		if (snapshot->resources[i].occupant_count)
			judge_occupants(snapshot, &snapshot->resources[i]);
	return 0;
}

static int copy_ports(struct snapshot *snapshot, const struct reporter *reporter)
{
	if (reporter->outcome.error || !reporter->answer.length)
		return 0;
	snapshot->rdma.ports = malloc(reporter->answer.length);
	if (!snapshot->rdma.ports)
		return failure_memory();
	memcpy(snapshot->rdma.ports, reporter->answer.data, reporter->answer.length);
	snapshot->rdma.count = reporter->answer.length / sizeof(struct rdma_port);
	return 0;
}

static int fill(struct snapshot *snapshot, const struct survey *survey)
{
	const struct reading *telemetry = gpulock_survey_reading(survey, SOURCE_TELEMETRY);
	int error;

	snapshot->inventory = survey->inventory;
	if (telemetry)
		gpulock_reading_apply(telemetry, &snapshot->inventory);
	for (size_t i = 0; i < REPORTER_COUNT; i++)
		snapshot->sources[i] = survey->reporters[i].outcome;
	read_locks(snapshot);
	gpulock_roster_locate(&snapshot->roster);
	error = list_resources(snapshot, telemetry);
	if (!error)
		error = merge_readings(snapshot, survey);
	if (!error)
		error = copy_ports(snapshot, &survey->reporters[SOURCE_RDMA]);
	if (!error)
		error = place_occupants(snapshot);
	if (!error)
		gpulock_snapshot_plan(snapshot);
	return error;
}

int gpulock_snapshot_build(const struct survey *survey, struct snapshot **snapshot)
{
	int error;

	*snapshot = calloc(1, sizeof(**snapshot));
	if (!*snapshot)
		return failure_memory();
	error = fill(*snapshot, survey);
	if (error) {
		gpulock_snapshot_free(*snapshot);
		*snapshot = NULL;
	}
	return error;
}

static bool is_asking_driver(const struct survey *survey)
{
	return survey->reporters[SOURCE_INVENTORY].pending ||
	       survey->reporters[SOURCE_TELEMETRY].pending;
}

int gpulock_snapshot_take(struct snapshot **snapshot)
{
	int64_t start = gpulock_clock_now(), due = start + SURVEY_PATIENCE;
	struct survey *survey;
	int error = gpulock_snapshot_survey(&survey);

	*snapshot = NULL;
	if (error)
		return error;
	gpulock_survey_ask(survey, NEVER);
	/* A cold driver takes that long for each card, and may have yet to say how many there are.
	 */
	while (!gpulock_survey_wait(survey, due, -1) && is_asking_driver(survey) &&
	       due < start + DRIVER_PATIENCE &&
	       due < start + SURVEY_PATIENCE * (int64_t)(MAX(survey->inventory.count, 2) + 1))
		due += SURVEY_PATIENCE;
	for (size_t i = 0; i < REPORTER_COUNT; i++) {
		survey->reporters[i].due = 0;
		gpulock_reporter_collect(&survey->reporters[i]);
	}
	error = gpulock_snapshot_build(survey, snapshot);
	gpulock_survey_free(survey);
	return error;
}

void gpulock_snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (size_t i = 0; i < snapshot->resource_count; i++)
		free(snapshot->resources[i].occupants);
	free(snapshot->resources);
	free(snapshot->unplaced.occupants);
	free(snapshot->rdma.ports);
	free(snapshot->uses);
	gpulock_roster_free(&snapshot->roster);
	free(snapshot);
}

int gpulock_snapshot_check(const struct snapshot *snapshot)
{
	const struct outcome *locks = &snapshot->sources[SOURCE_LOCKS];
	const struct outcome *inventory = &snapshot->sources[SOURCE_INVENTORY];

	if (locks->error)
		return failure(-locks->error, "%s", locks->message);
	return inventory->error == -EINVAL ? failure(EINVAL, "%s", inventory->message) : 0;
}
