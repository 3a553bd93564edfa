// SPDX-License-Identifier: MIT
#include "show/metrics.h"

#include <stdio.h>
#include <string.h>

/* By the convention of Prometheus, a name that ends in "_total" is a counter's. */
static void print_family(const char *name, const char *help)
{
	const char *suffix = strrchr(name, '_');

	printf("# HELP gpulock_%s %s\n# TYPE gpulock_%s %s\n", name, help, name,
	       strcmp(suffix, "_total") ? "gauge" : "counter");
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

static double count_waiters(const struct queue *queue, const char *key)
{
	double count = 0;

	for (size_t i = 0; i < queue->waiter_count; i++)
		count += !!gpulock_queue_find_want(queue, &queue->waiters[i], key);
	return count;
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
	UNHEALTHY,
	MEMORY_USED,
	MEMORY_TOTAL,
	LOAD,
	IDLE,
	SENT,
	RECEIVED,
	GAUGE_COUNT,
};

static const struct family {
	const char *name, *help;
} gauges[GAUGE_COUNT] = {
	[HOLDERS] = { "device_holders", "Holders of the device, nested ones included." },
	[LOCKED] = { "device_share_ratio", "The part of the device that is locked." },
	[WAITERS] = { "device_waiters", "Requests that wait and could use the device." },
	[OUTSIDERS] = { "device_outsiders", "Processes that use the device without a lock." },
	[DISABLED] = { "device_disabled", "1 if the device has been disabled." },
	[UNHEALTHY] = { "device_unhealthy", "1 if the device has a fault that keeps jobs off it." },
	[MEMORY_USED] = { "device_memory_used_bytes", "Memory in use on the device." },
	[MEMORY_TOTAL] = { "device_memory_total_bytes", "Memory that the device has." },
	[LOAD] = { "device_load_ratio", "How busy the device is." },
	[IDLE] = { "device_idle_seconds", "How long the device has been held with no load." },
	[SENT] = { "device_sent_bytes_total", "What the device has sent over NVLink or xGMI." },
	[RECEIVED] = { "device_received_bytes_total",
		       "What the device has received over NVLink or xGMI." },
};

/* What is unknown is negative. */
static void measure(const struct snapshot *snapshot, const struct resource *resource,
		    double values[GAUGE_COUNT])
{
	values[HOLDERS] = (double)resource->holder_count;
	values[WAITERS] = count_waiters(&snapshot->roster.queue, resource->key);
	values[DISABLED] = resource->disabling.since != 0;
	values[UNHEALTHY] = resource->state == STATE_UNHEALTHY;
	values[SENT] = (double)resource->meter.traffic.sent.total;
	values[RECEIVED] = (double)resource->meter.traffic.received.total;
	values[MEMORY_USED] = (double)resource->meter.memory_used;
	values[MEMORY_TOTAL] = (double)resource->meter.memory_total;
	values[LOAD] = resource->meter.load / 100.0;
	values[IDLE] = (double)resource->idle;
	values[LOCKED] = values[OUTSIDERS] = 0;
	for (size_t i = 0; i < resource->holder_count; i++)
		values[LOCKED] += share_of(&resource->holders[i]);
	for (size_t i = 0; i < resource->occupant_count; i++)
		values[OUTSIDERS] +=
			resource->occupants[i].outsider && resource->occupants[i].use->active == 1;
	/* Without the driver's word, finding none does not show that there are none. */
	if (!values[OUTSIDERS] && snapshot->sources[SOURCE_TELEMETRY].error)
		values[OUTSIDERS] = UNKNOWN;
}

static void print_devices(const struct snapshot *snapshot)
{
	for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
		bool introduced = false;

		for (size_t i = 0; i < snapshot->device_count; i++) {
			double values[GAUGE_COUNT];

			measure(snapshot, &snapshot->resources[i], values);
			if (values[gauge] < 0)
				continue;
			if (!introduced)
				print_family(gauges[gauge].name, gauges[gauge].help);
			introduced = true;
			start_sample(gauges[gauge].name, &snapshot->resources[i]);
			printf("} %.15g\n", values[gauge]);
		}
	}
}

static void print_ports(const struct rdma *rdma)
{
	static const struct family families[] = {
		{ "rdma_sent_bytes_total", "What the RDMA port has sent." },
		{ "rdma_received_bytes_total", "What the RDMA port has received." },
		{ "rdma_errors_total", "Errors of all kinds on the RDMA port." },
		{ "rdma_processes", "Processes that hold queue pairs on the RDMA port." },
	};

	for (size_t i = 0; rdma->count && i < COUNT_OF(families); i++) {
		print_family(families[i].name, families[i].help);
		for (const struct rdma_port *port = rdma->ports; port < rdma->ports + rdma->count;
		     port++) {
			const int64_t values[] = { port->traffic.sent.total,
						   port->traffic.received.total, port->errors.total,
						   port->listed ? (int64_t)port->owner_count
								: UNKNOWN };

			if (values[i] == UNKNOWN)
				continue;
			printf("gpulock_%s", families[i].name);
			print_label("{", "adapter", port->adapter);
			printf(",port=\"%u\"} %lld\n", port->number, (long long)values[i]);
		}
	}
}

static bool are_one_series(const struct roster_entry *a, const struct roster_entry *b)
{
	return !strcmp(a->user, b->user) && !strcmp(a->record.label, b->record.label);
}

/* A series may appear only once, so holders with the same user and label are added up. */
static void print_holders(const struct resource *resource)
{
	for (size_t i = 0; i < resource->holder_count; i++) {
		const struct roster_entry *holder = &resource->holders[i];
		bool first = true;
		double share = 0;

		for (size_t j = 0; first && j < resource->holder_count; j++) {
			if (!are_one_series(holder, &resource->holders[j]))
				continue;
			first = j >= i;
			share += share_of(&resource->holders[j]);
		}
		if (!first)
			continue;
		start_sample("holder_share_ratio", resource);
		print_label(",", "user", holder->user);
		print_label(",", "label", holder->record.label);
		printf("} %.15g\n", share);
	}
}

void metrics_print(const struct snapshot *snapshot)
{
	const struct queue *queue = &snapshot->roster.queue;
	int64_t oldest = queue->now;

	print_devices(snapshot);
	print_ports(&snapshot->rdma);
	print_family("holder_share_ratio",
		     "The part of the device that is locked, by user and label.");
	for (size_t i = 0; i < snapshot->device_count; i++)
		print_holders(&snapshot->resources[i]);
	for (size_t i = 0; i < queue->waiter_count; i++)
		oldest = MIN(oldest, queue->waiters[i].since);
	print_family("queue_length", "Requests that wait, for devices or named locks.");
	printf("gpulock_queue_length %zu\n", queue->waiter_count);
	print_family("queue_oldest_wait_seconds", "How long the oldest of them has waited.");
	printf("gpulock_queue_oldest_wait_seconds %lld\n", (long long)(queue->now - oldest) / 1000);
}
