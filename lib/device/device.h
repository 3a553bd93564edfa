/* SPDX-License-Identifier: MIT */
/* Which devices there are, and what this process calls them. */
#ifndef GPULOCK_DEVICE_DEVICE_H
#define GPULOCK_DEVICE_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "policy/topology.h"

#define MAX_DEVICES MAX_SITES

enum device_kind {
	DEVICE_PLACEHOLDER, /* index-N, on a machine with no GPU */
	DEVICE_DECLARED, /* from GPULOCK_DEVICES */
	DEVICE_NVIDIA,
	DEVICE_AMD,
};

/* Why a device must not be handed out, from mild to grave. */
enum health {
	HEALTHY, /* as far as is known */
	HEALTH_PROHIBITED,
	HEALTH_NEEDS_RESET,
	HEALTH_EMPTY_MIG, /* from here on, CUDA does not list the card */
	HEALTH_UNRESPONSIVE,
	HEALTH_LOST,
};

/* How an unhealthy device is described. */
struct fault {
	const char *name; /* one word, for programs; it never changes */
	const char *cause; /* "has fallen off the bus" */
	const char *remedy;
};

struct device {
	char id[NAME_SIZE]; /* what the lock is named by */
	char parent[NAME_SIZE]; /* a MIG instance's card, else empty */
	char name[96]; /* the model, or empty */
	char pci[24]; /* as in sysfs, "0000:07:00.0", or empty */
	uint64_t memory; /* bytes; 0 if unknown, or not asked for */
	int ordinal; /* as this process sees it; -1 if masked */
	int minor; /* of /dev/nvidiaN, or of AMD's render node; else -1 */
	uint32_t kfd_id; /* AMD's gpu_id, else 0 */
	uint32_t gpu_instance, compute_instance; /* of a MIG instance */
	bool partition; /* it is one part of an AMD card */
	bool integrated; /* an AMD APU, which takes most of its memory from the system */
	enum health health;
	bool exclusive; /* it admits one process, so a share must take all of it */
	int numa_node; /* -1 if unknown, or not asked for */
	uint8_t links[MAX_DEVICES]; /* an enum link for each position in the inventory */
};

static inline bool is_gone(const struct device *device)
{
	return device->health >= HEALTH_UNRESPONSIVE;
}

struct inventory {
	enum device_kind kind;
	unsigned int known; /* the NEED_ flags whose facts are filled in */
	bool irregular; /* the driver's numbers may not be positions in `devices` */
	bool mps; /* NVIDIA's Multi-Process Service is in use */
	bool hip_mask; /* AMD's devices are to be chosen by HIP_VISIBLE_DEVICES alone */
	const char *shut_out; /* why a GPU that exists is not listed, or NULL */
	size_t count;
	struct device devices[MAX_DEVICES]; /* masked ones too, in the machine's own order */
};

/* Devices that this process may lock, as indices into an inventory. */
struct selection {
	size_t count;
	size_t indices[MAX_DEVICES];
};

/* What a caller needs to know. Each may cost a question to the driver, once per process. */
#define NEED_ORDINALS 0x1U /* without it, ordinals may be a guess */
#define NEED_MEMORY 0x2U
#define NEED_VISIBILITY 0x4U /* which devices the mask hides; a selection always asks for it */
#define NEED_HEALTH \
	0x8U /* and `exclusive`; without it, only a card that is off the bus is noticed */
#define NEED_LINKS 0x10U /* starts no driver, so NVLinks are known only along with NEED_HEALTH */
/*
 * For a caller that sets a mask and does not use CUDA itself. CUDA may renumber the cards after a
 * broken one; with this, they keep their ordinals.
 */
#define KEEP_ORDINALS 0x20U
#define WITHOUT_DRIVER 0x40U /* fail with -EAGAIN rather than start one */
#define NVML_IN_PLACE 0x80U /* for a child that goes on to use it: ask only for the list */

/* However far off the deadline, a driver gets this long to answer. */
#define DRIVER_PATIENCE (60 * SECOND)
/* What to tell someone who waits for NVIDIA's. */
#define PERSISTENCE_ADVICE "persistence mode (nvidia-smi -pm 1) spares it a slow start"

/* Room for a path in /proc, /sys or /dev, with a search's root before it. */
#define SEARCH_PATH_SIZE 512

struct search {
	const char *root; /* what /proc, /sys and /dev are under: "" for this machine */
	unsigned int needs;
	int64_t deadline;
	int cancel_fd; /* once readable, it ends a wait for the driver with -ECANCELED; or -1 */
};

/*
 * Returns by `deadline`, with -ETIMEDOUT if a driver has not answered. A machine with no GPU has
 * the one placeholder, index-0. One whose GPUs are all closed to this process has no device.
 */
int gpulock_inventory_read(struct inventory *inventory, unsigned int needs, int64_t deadline);

/*
 * Reads the inventory and finds the ordinals and ids in `list`, in order; for NULL, every visible
 * device, by ordinal. -ENODEV if one is missing or masked, or if none is visible; -ENXIO for the
 * placeholder under GPULOCK_REQUIRE_GPU; -EIO if a GPU cannot be identified.
 */
int gpulock_inventory_select(struct inventory *inventory, const char *list, unsigned int needs,
			     int64_t deadline, struct selection *selection);
/* The same, for a caller that can be cancelled. */
int gpulock_inventory_search(struct inventory *inventory, const char *list, struct search search,
			     struct selection *selection);

/* Makes the next reading a fresh one. */
void gpulock_inventory_forget(void);

/* Notes a link both ways, unless a better one is known. */
void gpulock_inventory_link(struct inventory *inventory, size_t a, size_t b, enum link link);

/* A device that the driver may leave out, numbering the rest differently; or NULL. */
const struct device *gpulock_inventory_find_broken(const struct inventory *inventory);

/* For any health but HEALTHY. */
const struct fault *gpulock_fault_of(enum health health);
/* Says what is wrong with it, and yields -EIO: a broken host is no reason to skip. */
int gpulock_device_refuse(const struct device *device);

/*
 * Adds the variables that show a child exactly `selection`, in order, to `changes`: each is
 * "NAME=value" or "NAME" (unset), followed by a NUL.
 */
void gpulock_inventory_mask(const struct inventory *inventory, const struct selection *selection,
			    bool by_uuid, struct buffer *changes);

/* 1 if GPULOCK_REQUIRE_GPU is on, 0 if it is off, or -EINVAL. */
int gpulock_gpu_required(void);

#endif
