/* SPDX-License-Identifier: MIT */
/* What one source knows about the devices and their users. It is flat, to travel from a child. */
#ifndef GPULOCK_MONITOR_READING_H
#define GPULOCK_MONITOR_READING_H

#include "base/procfs.h"
#include "base/user.h"
#include "device/device.h"
#include "monitor/nodes.h"

#define NO_DEVICE MAX_DEVICES
#define MAX_AMOUNT (INT64_C(1) << 56) /* more bytes than this is junk */
#define SMALLEST_CONTEXT (INT64_C(256) << 20) /* less than any CUDA context takes */

/* Less than any known amount, so that MAX() merges two sources. */
#define UNKNOWN (-1)

/* A rate takes two readings, so the first is repeated after this long. */
#define FIRST_RATE_SPAN (50 * MILLISECOND)

struct counter {
	int64_t total; /* since the hardware last started from zero, or UNKNOWN */
	int64_t rate; /* per second since the reading before, or UNKNOWN */
	uint64_t count; /* as it was read */
	int64_t time;
};

/* In bytes. */
struct traffic {
	struct counter sent, received;
};

struct meter {
	int64_t memory_total, memory_used; /* bytes */
	int load; /* percent */
	bool listed; /* the driver has said who uses the device */
	bool keeps_pages; /* it is a NUMA node, so memory stays counted after its user has gone */
	bool lists_every_job; /* even other containers', so the rest of the memory is graphics */
	bool has_display;
	struct traffic traffic; /* over the card's NVLinks or xGMI links */
};

/* As in struct device. */
struct condition {
	enum health health;
	bool exclusive;
	uint8_t links[MAX_DEVICES];
};

/* One process on one device. */
struct use {
	size_t device; /* an index into the inventory, or NO_DEVICE */
	struct node node; /* what it has open, if NO_DEVICE */
	pid_t pid;
	bool listed; /* by the driver, as opposed to found in /proc */
	bool foreign; /* the driver's PID is not this process's number here, or it has gone */
	bool graphics, compute; /* which of NVML's lists it is in */
	bool mps; /* it is a client of the Multi-Process Service */
	bool has_library; /* it has loaded libgpulock, as far as can be seen */
	int active; /* 1 if it uses the device, 0 if it only has it open, or UNKNOWN */
	int load;
	int64_t memory;
	uid_t uid; /* UID_UNKNOWN if /proc does not show the process */
	char user[USER_SIZE];
	char command[COMMAND_SIZE];
};

struct reading {
	bool partial; /* some processes were out of sight */
	struct meter meters[MAX_DEVICES];
	struct condition conditions[MAX_DEVICES]; /* from the driver alone */
	size_t count;
	struct use uses[];
};

static inline bool has_driver(const struct inventory *inventory)
{
	return inventory->kind == DEVICE_NVIDIA || inventory->kind == DEVICE_AMD;
}

static inline bool is_desktop(const struct use *use)
{
	return use->graphics && !use->compute;
}

extern const struct meter gpulock_meter_unknown;

/* A reading is built in an empty buffer. It knows nothing until told. */
void gpulock_reading_start(struct buffer *buffer);
void gpulock_reading_add(struct buffer *buffer, const struct use *use);
/* Merges what was added twice and looks up each process, which a stuck one can block. */
int gpulock_reading_finish(struct buffer *buffer, bool partial);
/* Has the process loaded libgpulock? This can block too. */
bool gpulock_has_library(pid_t pid);
/* Sets `has_library`. */
void gpulock_reading_find_libraries(struct reading *reading);

/* Brings an inventory up to date with the driver's reading of it. */
void gpulock_reading_apply(const struct reading *telemetry, struct inventory *inventory);
/* The memory in use that is evidence of a process which the reading does not have. */
int64_t gpulock_reading_unlisted(const struct reading *reading, size_t device);

/* Sorts by PID, then device, and merges repeats. Returns how many are left. */
size_t gpulock_uses_merge(struct use *uses, size_t count);
/* Notes that it stands at `count` times `unit` or, unless `known`, that it could not be read. */
void gpulock_counter_update(struct counter *counter, bool known, uint64_t count, uint64_t unit,
			    int64_t time);
/* A sum in which UNKNOWN counts for nothing, unless both are. */
int64_t gpulock_amount_add(int64_t a, int64_t b);

#endif
