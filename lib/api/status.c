// SPDX-License-Identifier: MIT
/* A snapshot as JSON. gpulock-status(1) documents the keys, which are permanent. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "gpulock.h"
#include "monitor/snapshot.h"

#define JSON_VERSION 1

/* Starts the next member, or for NULL the next element, with a comma unless it is the first. */
static void next(struct buffer *out, const char *key)
{
	const char *last = out->length ? &out->data[out->length - 1] : "[";

	if (*last != '[' && *last != '{')
		gpulock_buffer_printf(out, ", ");
	if (key)
		gpulock_buffer_printf(out, "\"%s\": ", key);
}

static void put(struct buffer *out, const char *key, const char *literal)
{
	next(out, key);
	gpulock_buffer_printf(out, "%s", literal);
}

static void end(struct buffer *out, const char *bracket)
{
	gpulock_buffer_add(out, bracket, 1);
}

/* Empty is null. */
static void put_text(struct buffer *out, const char *key, const char *text)
{
	next(out, key);
	gpulock_buffer_json(out, *text ? text : NULL);
}

/* Negative is null. */
static void put_number(struct buffer *out, const char *key, int64_t number)
{
	next(out, key);
	gpulock_buffer_printf(out, number < 0 ? "null" : "%" PRId64, number);
}

static void put_nonzero(struct buffer *out, const char *key, int64_t number)
{
	put_number(out, key, number ? number : UNKNOWN);
}

static void put_bool(struct buffer *out, const char *key, int value)
{
	put(out, key, value == UNKNOWN ? "null" : value ? "true" : "false");
}

/* Not with "%f", which follows the caller's locale. */
static void put_millionths(struct buffer *out, const char *key, int64_t millionths)
{
	next(out, key);
	gpulock_buffer_printf(out, millionths < 0 ? "null" : "%" PRId64 ".%06" PRId64,
			      millionths / 1000000, millionths % 1000000);
}

static void put_user(struct buffer *out, uid_t uid, const char *name)
{
	put_text(out, "user", name);
	put_number(out, "uid", uid == UID_UNKNOWN ? UNKNOWN : (int64_t)uid);
}

static void put_share(struct buffer *out, uint32_t weight)
{
	bool shared = weight <= WEIGHT_WHOLE;

	put_bool(out, "shared", shared);
	put_millionths(out, "fraction",
		       shared && weight ? weight * INT64_C(1000000) / WEIGHT_WHOLE : UNKNOWN);
}

static void put_entry(struct buffer *out, const struct snapshot *snapshot,
		      const struct roster_entry *entry)
{
	const struct record *record = &snapshot->roster.records[entry->record];
	const struct party *party = &snapshot->parties[entry->record];

	put(out, NULL, "{");
	put_nonzero(out, "pid", party->pid);
	put_nonzero(out, "foreign_pid", party->foreign ? record->process.pid : 0);
	put_user(out, record->uid, party->user);
	put_text(out, "label", record->label);
	put_text(out, "command", record->command);
	put_nonzero(out, "since", record->since);
	put_share(out, entry->weight);
	put_number(out, "depth", entry->depth);
	put_bool(out, "stopped",
		 entry->stopped || party->stopped || entry->keeper_stopped ||
			 party->keeper_stopped);
	if (entry->waiting) {
		put_number(out, "count", entry->needed);
	} else {
		put_nonzero(out, "keeper",
			    entry->lingering || record->keeper == record->process.pid
				    ? 0
				    : party->keeper);
		put_nonzero(out, "ends", record->ends_ms / 1000);
	}
	end(out, "}");
}

static void put_locks(struct buffer *out, const struct snapshot *snapshot,
		      const struct resource *resource)
{
	put(out, "holders", "[");
	for (size_t i = 0; i < resource->holder_count; i++)
		put_entry(out, snapshot, &resource->holders[i]);
	end(out, "]");
	put(out, "waiters", "[");
	for (size_t i = 0; i < resource->waiter_count; i++)
		put_entry(out, snapshot, &resource->waiters[i]);
	end(out, "]");
}

static void put_process(struct buffer *out, const struct resource *resource,
			const struct occupant *occupant)
{
	const struct use *use = occupant->use;
	char node[NODE_PATH_SIZE];

	put(out, NULL, "{");
	put_number(out, "pid", use->pid);
	put_user(out, use->uid, use->user);
	put_text(out, "command", use->command);
	put_bool(out, "using", use->active);
	put_number(out, "memory", use->memory);
	put_number(out, "load", use->load);
	if (use->device == NO_DEVICE) {
		gpulock_node_path(use->node, node);
		put_text(out, "node", node);
	} else {
		put_bool(out, "outsider", !occupant->holder);
		put_number(out, "holder",
			   occupant->holder ? occupant->holder - resource->holders : UNKNOWN);
	}
	end(out, "}");
}

static void put_processes(struct buffer *out, const char *key, const struct resource *resource)
{
	put(out, key, "[");
	for (size_t i = 0; i < resource->occupant_count; i++)
		put_process(out, resource, &resource->occupants[i]);
	end(out, "]");
}

static void put_device(struct buffer *out, const struct snapshot *snapshot,
		       const struct resource *resource)
{
	static const char *const kinds[] = {
		[DEVICE_PLACEHOLDER] = "placeholder",
		[DEVICE_DECLARED] = "declared",
		[DEVICE_NVIDIA] = "nvidia",
		[DEVICE_AMD] = "amd",
	};
	const struct device *device = resource->device;

	put(out, NULL, "{");
	put_number(out, "index", device ? device->ordinal : UNKNOWN);
	put_text(out, "id", resource->key);
	put_text(out, "name", device ? device->name : "");
	put_text(out, "kind", device ? kinds[snapshot->inventory.kind] : "");
	put_number(out, "memory_total", resource->meter.memory_total);
	put_number(out, "memory_used", resource->meter.memory_used);
	put_number(out, "load", resource->meter.load);
	put_locks(out, snapshot, resource);
	put_processes(out, "processes", resource);
	end(out, "}");
}

static void put_sources(struct buffer *out, const struct snapshot *snapshot)
{
	put(out, "sources", "{");
	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		const struct outcome *outcome = &snapshot->sources[source];

		put(out, gpulock_source_name(source), "{");
		put_millionths(out, "time", outcome->time ? outcome->time / MICROSECOND : UNKNOWN);
		put_text(out, "error", outcome->message);
		end(out, "}");
	}
	end(out, "}");
}

static void put_snapshot(struct buffer *out, const struct snapshot *snapshot)
{
	put(out, NULL, "{");
	put_number(out, "version", JSON_VERSION);
	put_text(out, "directory", snapshot->directory);
	put(out, "devices", "[");
	for (size_t i = 0; i < snapshot->device_count; i++)
		put_device(out, snapshot, &snapshot->resources[i]);
	end(out, "]");
	put(out, "names", "[");
	for (size_t i = snapshot->device_count; i < snapshot->resource_count; i++) {
		put(out, NULL, "{");
		put_text(out, "name", gpulock_key_name(snapshot->resources[i].key));
		put_locks(out, snapshot, &snapshot->resources[i]);
		end(out, "}");
	}
	end(out, "]");
	put_processes(out, "other_processes", &snapshot->unplaced);
	put_bool(out, "partial", snapshot->partial);
	put_sources(out, snapshot);
	end(out, "}");
}

int gpulock_status_json(char **json)
{
	DEFER_CANCELLATION;
	struct buffer out = { 0 };
	struct snapshot *snapshot;
	int error;

	if (!json)
		return failure_null();
	*json = NULL;
	error = gpulock_snapshot_take(&snapshot);
	if (!error)
		error = gpulock_snapshot_check(snapshot);
	if (!error)
		put_snapshot(&out, snapshot);
	gpulock_snapshot_free(snapshot);
	if (out.failed) {
		free(out.data);
		return failure_memory();
	}
	*json = out.data;
	return error;
}
