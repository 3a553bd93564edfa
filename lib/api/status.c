// SPDX-License-Identifier: MIT
/* A snapshot as JSON. gpulock-status(1) documents the keys, which are permanent. */
#include <stdlib.h>

#include "base/cancel.h"
#include "base/json.h"
#include "gpulock.h"
#include "monitor/snapshot.h"

#define JSON_VERSION 1

static void put_user(struct buffer *out, uid_t uid, const char *name)
{
	json_text(out, "user", name);
	json_number(out, "uid", uid == UID_UNKNOWN ? UNKNOWN : (int64_t)uid);
}

static void put_share(struct buffer *out, uint32_t weight)
{
	json_bool(out, "shared", weight <= WEIGHT_WHOLE);
	json_millionths(out, "fraction", weight_in_millionths(weight));
}

/* Leaves the object open. */
static void put_entry(struct buffer *out, const struct roster_entry *entry, uint32_t weight,
		      unsigned int depth)
{
	const struct record *record = &entry->record;

	json_put(out, NULL, "{");
	json_nonzero(out, "pid", entry->pid);
	json_nonzero(out, "foreign_pid", entry->foreign ? record->process.pid : 0);
	put_user(out, record->uid, entry->user);
	json_text(out, "label", record->label);
	json_text(out, "command", record->command);
	json_nonzero(out, "since", record->since);
	put_share(out, weight);
	json_number(out, "depth", depth);
	json_bool(out, "stopped", entry->stopped || entry->keeper_stopped);
}

static void put_holder(struct buffer *out, const struct roster_entry *holder)
{
	bool has_keeper = !holder->lingering && holder->record.keeper != holder->record.process.pid;

	put_entry(out, holder, holder->weight, holder->depth);
	json_nonzero(out, "keeper", has_keeper ? holder->keeper : 0);
	json_nonzero(out, "ends", holder->record.ends_ms / 1000);
	json_bool(out, "yield", holder->record.yield);
	json_end(out, "}");
}

static void put_locks(struct buffer *out, const struct snapshot *snapshot,
		      const struct resource *resource)
{
	const struct roster *roster = &snapshot->roster;

	json_put(out, "holders", "[");
	for (size_t i = 0; i < resource->holder_count; i++)
		put_holder(out, &resource->holders[i]);
	json_end(out, "]");

	json_put(out, "waiters", "[");
	for (size_t i = 0; i < roster->waiter_count; i++) {
		const struct roster_entry *entry = &roster->waiters[i];
		const struct want *want =
			gpulock_queue_find_want(&roster->queue, entry->waiter, resource->key);

		if (!want)
			continue;
		put_entry(out, entry, want->weight, roster->queue.scopes[want->scope].depth);
		json_number(out, "count", entry->waiter->count);
		json_end(out, "}");
	}
	json_end(out, "]");
}

static void put_request(struct buffer *out, const struct snapshot *snapshot,
			const struct waiter *waiter)
{
	const struct queue *queue = &snapshot->roster.queue;
	const struct want *first = &queue->wants[waiter->first_want];
	const struct scope_state *scope = &queue->scopes[first->scope];
	bool named = scope->key[0] == KEY_NAMED;

	put_entry(out, entry_of(&snapshot->roster, waiter), first->weight, scope->depth);
	json_number(out, "count", waiter->needed ? waiter->needed : waiter->count);
	json_put(out, "devices", "[");
	for (size_t i = 0; !named && i < waiter->listed; i++)
		json_text(out, NULL, queue->scopes[queue->wants[waiter->first_want + i].scope].key);
	json_end(out, "]");
	json_text(out, "name", named ? gpulock_key_name(scope->key) : "");
	json_bool(out, "nice", waiter->nice);
	json_bool(out, "yield", is_filler(waiter));
	json_text(out, "reason", gpulock_reason_name(waiter));
	json_number(out, "expected_start", waiter->start == NEVER ? UNKNOWN : waiter->start / 1000);
	json_end(out, "}");
}

static void put_disabling(struct buffer *out, const struct disabling *disabling)
{
	char user[USER_SIZE];

	json_put(out, "disabled", disabling->since ? "{" : "null");
	if (!disabling->since)
		return;
	gpulock_user_name(disabling->uid, user);
	put_user(out, disabling->uid, user);
	json_number(out, "since", disabling->since);
	json_text(out, "reason", disabling->reason);
	json_end(out, "}");
}

static void put_process(struct buffer *out, const struct resource *resource,
			const struct occupant *occupant)
{
	const struct use *use = occupant->use;
	char node[NODE_PATH_SIZE];

	json_put(out, NULL, "{");
	json_number(out, "pid", use->pid);
	put_user(out, use->uid, use->user);
	json_text(out, "command", use->command);
	json_bool(out, "using", use->active);
	json_number(out, "memory", use->memory);
	json_number(out, "load", use->load);
	if (use->device == NO_DEVICE) {
		gpulock_node_path(use->node, node);
		json_text(out, "node", node);
	} else {
		json_bool(out, "outsider", occupant->outsider);
		json_number(out, "holder",
			    occupant->holder ? occupant->holder - resource->holders : UNKNOWN);
	}
	json_end(out, "}");
}

static void put_processes(struct buffer *out, const char *key, const struct resource *resource)
{
	json_put(out, key, "[");
	for (size_t i = 0; i < resource->occupant_count; i++)
		put_process(out, resource, &resource->occupants[i]);
	json_end(out, "]");
}

static void put_links(struct buffer *out, const struct inventory *inventory,
		      const struct device *device)
{
	static const char *const names[] = {
		[LINK_NUMA] = "numa", [LINK_SWITCH] = "switch", [LINK_DIRECT] = "direct"
	};

	json_put(out, "links", "{");
	for (enum link link = LINK_DIRECT; link != LINK_NONE; link--) {
		json_put(out, names[link], "[");
		for (size_t i = 0; device && i < inventory->count; i++)
			if (device->links[i] == link)
				json_text(out, NULL, inventory->devices[i].id);
		json_end(out, "]");
	}
	json_end(out, "}");
}

static void put_counter(struct buffer *out, const char *key, const struct counter *counter)
{
	json_put(out, key, counter->total == UNKNOWN ? "null" : "{");
	if (counter->total == UNKNOWN)
		return;
	json_number(out, "total", counter->total);
	json_number(out, "rate", counter->rate);
	json_end(out, "}");
}

static void put_port(struct buffer *out, const struct rdma_port *port)
{
	json_put(out, NULL, "{");
	json_text(out, "adapter", port->adapter);
	json_number(out, "port", port->number);
	put_counter(out, "sent", &port->traffic.sent);
	put_counter(out, "received", &port->traffic.received);
	put_counter(out, "errors", &port->errors);
	json_put(out, "processes", port->listed ? "[" : "null");
	for (size_t i = 0; i < port->owner_count; i++) {
		json_put(out, NULL, "{");
		json_number(out, "pid", port->owners[i].pid);
		json_number(out, "queue_pairs", port->owners[i].pairs);
		json_end(out, "}");
	}
	if (port->listed)
		json_end(out, "]");
	json_end(out, "}");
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

	json_put(out, NULL, "{");
	json_number(out, "index", device ? device->ordinal : UNKNOWN);
	json_text(out, "id", resource->key);
	json_text(out, "name", device ? device->name : "");
	json_text(out, "kind", device ? kinds[snapshot->inventory.kind] : "");
	json_text(out, "state", gpulock_state_name(resource->state));
	json_text(out, "fault",
		  device && device->health ? gpulock_fault_of(device->health)->name : "");
	put_disabling(out, &resource->disabling);
	json_number(out, "numa_node", device ? device->numa_node : UNKNOWN);
	put_links(out, &snapshot->inventory, device);
	put_counter(out, "sent", &resource->meter.traffic.sent);
	put_counter(out, "received", &resource->meter.traffic.received);
	json_number(out, "memory_total", resource->meter.memory_total);
	json_number(out, "memory_used", resource->meter.memory_used);
	json_number(out, "load", resource->meter.load);
	json_number(out, "idle", resource->idle);
	put_locks(out, snapshot, resource);
	put_processes(out, "processes", resource);
	json_end(out, "}");
}

static void put_sources(struct buffer *out, const struct snapshot *snapshot)
{
	json_put(out, "sources", "{");
	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		const struct outcome *outcome = &snapshot->sources[source];

		json_put(out, gpulock_source_name(source), "{");
		json_millionths(out, "time", outcome->time ? outcome->time / MICROSECOND : UNKNOWN);
		json_text(out, "error", outcome->message);
		json_end(out, "}");
	}
	json_end(out, "}");
}

static void put_snapshot(struct buffer *out, const struct snapshot *snapshot)
{
	json_put(out, NULL, "{");
	json_number(out, "version", JSON_VERSION);
	json_text(out, "directory", snapshot->directory);
	json_put(out, "devices", "[");
	for (size_t i = 0; i < snapshot->device_count; i++)
		put_device(out, snapshot, &snapshot->resources[i]);
	json_end(out, "]");
	json_put(out, "names", "[");
	for (size_t i = snapshot->device_count; i < snapshot->resource_count; i++) {
		json_put(out, NULL, "{");
		json_text(out, "name", gpulock_key_name(snapshot->resources[i].key));
		put_locks(out, snapshot, &snapshot->resources[i]);
		json_end(out, "}");
	}
	json_end(out, "]");
	json_put(out, "queue", "[");
	for (size_t i = 0; i < snapshot->roster.queue.waiter_count; i++)
		put_request(out, snapshot, &snapshot->roster.queue.waiters[i]);
	json_end(out, "]");
	json_put(out, "rdma", "[");
	for (size_t i = 0; i < snapshot->rdma.count; i++)
		put_port(out, &snapshot->rdma.ports[i]);
	json_end(out, "]");
	put_processes(out, "other_processes", &snapshot->unplaced);
	json_bool(out, "partial", snapshot->partial);
	put_sources(out, snapshot);
	json_end(out, "}");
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
