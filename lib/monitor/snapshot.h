/* SPDX-License-Identifier: MIT */
/* Locks, processes and telemetry at one moment, joined by device. It never changes once built. */
#ifndef GPULOCK_MONITOR_SNAPSHOT_H
#define GPULOCK_MONITOR_SNAPSHOT_H

#include <limits.h>

#include "lock/disabled.h"
#include "monitor/outsiders.h"
#include "monitor/survey.h"
#include "queue/build.h"

enum state {
	STATE_FREE,
	STATE_OCCUPIED, /* nobody holds it, but outsiders are in the way */
	STATE_UNKNOWN, /* nobody holds it, and the driver has not answered */
	STATE_FILLER, /* all who hold it would yield */
	STATE_SHARED,
	STATE_HELD,
	STATE_PROMISED, /* nobody holds it, but it is kept for a waiter */
	STATE_DISABLED,
	STATE_UNHEALTHY,
};

/* A device or a named lock. */
struct resource {
	const char *key;
	const struct device *device; /* NULL if it is not in the inventory */
	struct meter meter;
	int64_t unlisted; /* see gpulock_reading_unlisted() */
	const struct roster_entry *holders;
	size_t holder_count;
	struct occupant *occupants; /* by PID */
	size_t occupant_count;
	int64_t idle; /* for how many seconds it has been held with no load, or UNKNOWN */
	enum state state;
	const struct waiter *promised_to; /* or NULL */
	struct disabling disabling;
};

struct snapshot {
	int64_t time; /* by the wall clock */
	char directory[PATH_MAX];
	struct outcome sources[SOURCE_COUNT];
	bool partial; /* the scan could not see every process */

	/* The inventory's devices, then others that are locked, then named locks. */
	struct resource *resources;
	size_t device_count, resource_count;
	struct resource unplaced; /* only occupants, of nodes that match no device */
	struct rdma rdma; /* no ports on a machine without it */

	/* What the above point into. */
	struct inventory inventory;
	struct roster roster; /* its queue has the verdicts and expected starts */
	struct use *uses;
	size_t use_count;
};

/* A survey of all that a snapshot shows. */
int gpulock_snapshot_survey(struct survey **survey);
/* Reads the locks and joins them with what the survey has. A source that fails is only noted. */
int gpulock_snapshot_build(const struct survey *survey, struct snapshot **snapshot);
/* The same, with a survey of its own. A driver gets a few seconds for each card. */
int gpulock_snapshot_take(struct snapshot **snapshot);
void gpulock_snapshot_free(struct snapshot *snapshot);

/* Fails if the snapshot would mislead: the locks were unreadable, or a variable is malformed. */
int gpulock_snapshot_check(const struct snapshot *snapshot);

/* states.c */

/* Plans the queue, and gives each resource its state. */
void gpulock_snapshot_plan(struct snapshot *snapshot);
/* The words that the JSON uses, which are permanent. */
const char *gpulock_state_name(enum state state);
const char *gpulock_reason_name(const struct waiter *waiter);

#endif
