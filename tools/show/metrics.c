// SPDX-License-Identifier: MIT
#include "show/metrics.h"

#include <stdio.h>
#include <string.h>

static void print_family(const char *name, const char *help)
{
	printf("# HELP gpulock_%s %s\n# TYPE gpulock_%s gauge\n", name, help, name);
}

/* The value is printable already, so it has no newline. */
static void print_label(const char *before, const char *name, const char *value)
{
	printf("%s%s=\"", before, name);
	for (; *value; value++)
		printf("%s%c", strchr("\\\"", *value) ? "\\" : "", *value);
	putchar('"');
}

/* Leaves the labels open. */
static void start_sample(const char *name, const struct resource *resource)
{
	printf("gpulock_%s", name);
	print_label("{", "device", resource->key);
	if (resource->device && resource->device->ordinal >= 0)
		printf(",index=\"%d\"", resource->device->ordinal);
}

static double share_of(const struct roster_entry *holder)
{
	return holder->depth ? 0 : (double)MIN(holder->weight, WEIGHT_WHOLE) / WEIGHT_WHOLE;
}

enum gauge {
	HOLDERS,
	LOCKED,
	WAITERS,
	OUTSIDERS,
	DISABLED,
	MEMORY_USED,
	MEMORY_TOTAL,
	LOAD,
	GAUGE_COUNT,
};

static const struct {
	const char *name, *help;
} gauges[GAUGE_COUNT] = {
	[HOLDERS] = { "device_holders", "Holders of the device, nested ones included." },
	[LOCKED] = { "device_share_ratio", "The part of the device that is locked." },
	[WAITERS] = { "device_waiters", "Requests that wait and could use the device." },
	[OUTSIDERS] = { "device_outsiders", "Processes that use the device without a lock." },
	[DISABLED] = { "device_disabled", "1 if the device has been disabled." },
	[MEMORY_USED] = { "device_memory_used_bytes", "Memory in use on the device." },
	[MEMORY_TOTAL] = { "device_memory_total_bytes", "Memory that the device has." },
	[LOAD] = { "device_load_ratio", "How busy the device is." },
};

/* What is unknown is negative. */
static void measure(const struct resource *resource, double values[GAUGE_COUNT])
{
	values[HOLDERS] = (double)resource->holder_count;
	values[WAITERS] = (double)resource->waiter_count;
	values[DISABLED] = resource->state == STATE_DISABLED;
	values[MEMORY_USED] = (double)resource->meter.memory_used;
	values[MEMORY_TOTAL] = (double)resource->meter.memory_total;
	values[LOAD] = resource->meter.load / 100.0;
	values[LOCKED] = values[OUTSIDERS] = 0;
	for (size_t i = 0; i < resource->holder_count; i++)
		values[LOCKED] += share_of(&resource->holders[i]);
	for (size_t i = 0; i < resource->occupant_count; i++)
		values[OUTSIDERS] +=
			!resource->occupants[i].holder && resource->occupants[i].use->active == 1;
}

static void print_devices(const struct snapshot *snapshot)
{
	for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
		print_family(gauges[gauge].name, gauges[gauge].help);
		for (size_t i = 0; i < snapshot->device_count; i++) {
			double values[GAUGE_COUNT];

			measure(&snapshot->resources[i], values);
			if (values[gauge] < 0)
				continue;
			start_sample(gauges[gauge].name, &snapshot->resources[i]);
			printf("} %.15g\n", values[gauge]);
		}
	}
}

static bool are_one_series(const struct snapshot *snapshot, const struct roster_entry *a,
			   const struct roster_entry *b)
{
	return !strcmp(snapshot->parties[a->record].user, snapshot->parties[b->record].user) &&
	       !strcmp(snapshot->roster.records[a->record].label,
		       snapshot->roster.records[b->record].label);
}

/* A series may appear only once, so holders with the same user and label are added up. */
static void print_holders(const struct snapshot *snapshot, const struct resource *resource)
{
	for (size_t i = 0; i < resource->holder_count; i++) {
		const struct roster_entry *holder = &resource->holders[i];
		bool first = true;
		double share = 0;

		for (size_t j = 0; first && j < resource->holder_count; j++) {
			if (!are_one_series(snapshot, holder, &resource->holders[j]))
				continue;
			first = j >= i;
			share += share_of(&resource->holders[j]);
		}
		if (!first)
			continue;
		start_sample("holder_share_ratio", resource);
		print_label(",", "user", snapshot->parties[holder->record].user);
		print_label(",", "label", snapshot->roster.records[holder->record].label);
		printf("} %.15g\n", share);
	}
}

void metrics_print(const struct snapshot *snapshot)
{
	const struct lineup *lineup = &snapshot->roster.lineup;
	int64_t oldest = lineup->now;

	print_devices(snapshot);
	print_family("holder_share_ratio",
		     "The part of the device that is locked, by user and label.");
	for (size_t i = 0; i < snapshot->device_count; i++)
		print_holders(snapshot, &snapshot->resources[i]);
	for (size_t i = 0; i < lineup->waiter_count; i++)
		oldest = MIN(oldest, lineup->waiters[i].since);
	print_family("queue_length", "Requests that wait, for devices or named locks.");
	printf("gpulock_queue_length %zu\n", lineup->waiter_count);
	print_family("queue_oldest_wait_seconds", "How long the oldest of them has waited.");
	printf("gpulock_queue_oldest_wait_seconds %lld\n",
	       (long long)(lineup->now - oldest) / 1000);
}
