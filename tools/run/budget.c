// SPDX-License-Identifier: MIT
#include "run/budget.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "private.h"

#define MILLION 1000000
#define VALUE_SIZE 32

#define TORCH_KEY "per_process_memory_fraction:"
#define MPS_LIMIT "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"
/* JAX refuses to have both its names set, and scripts set this, the older one. */
#define JAX_FRACTION "XLA_PYTHON_CLIENT_MEM_FRACTION"
#define JAX_NEWER_FRACTION "XLA_CLIENT_MEM_FRACTION"

struct budget {
	const struct gpulock_lock *lock;
	const struct path *ahead; /* in place of the lock's own paths, or NULL */
	unsigned int depth; /* of the deepest nesting, not counting the lock itself */
	bool shared;
};

/* Writes the cap for the lock `outward` levels out from this one. */
typedef void cap_writer(const struct budget *budget, unsigned int outward, char value[VALUE_SIZE]);

static struct path path_of(const struct budget *budget, size_t index)
{
	struct path path;

	if (budget->ahead)
		return *budget->ahead;
	private_lock_path(budget->lock, index, &path);
	return path;
}

/* The part of a device that is held. A plain share has no size, so it narrows nothing. */
static double part_of(const struct budget *budget, size_t index, unsigned int outward)
{
	struct path path = path_of(budget, index);
	double part = 1;

	for (unsigned int i = 0; i + outward < path.depth; i++)
		if (path.steps[i].weight && path.steps[i].weight < WEIGHT_WHOLE)
			part = part * path.steps[i].weight / WEIGHT_WHOLE;
	return part;
}

/* Frameworks take one figure for all devices, so the least must do. */
static unsigned int millionths(const struct budget *budget, unsigned int outward)
{
	double part = 1;

	for (size_t i = 0; i < budget->lock->selection.count; i++)
		part = MIN(part, part_of(budget, i, outward));
	return MAX((unsigned int)(part * MILLION + 0.5), 1);
}

static void write_fraction(const struct budget *budget, unsigned int outward,
			   char value[VALUE_SIZE])
{
	unsigned int part = millionths(budget, outward);

	snprintf(value, VALUE_SIZE, "%u.%06u", part / MILLION, part % MILLION);
}

static void write_percent(const struct budget *budget, unsigned int outward, char value[VALUE_SIZE])
{
	unsigned int part = millionths(budget, outward);

	snprintf(value, VALUE_SIZE, "%u.%04u%%", part / (MILLION / 100), part % (MILLION / 100));
}

static uint64_t megabytes(const struct budget *budget, size_t index, unsigned int outward)
{
	const struct gpulock_lock *lock = budget->lock;
	uint64_t memory = lock->inventory.devices[lock->selection.indices[index]].memory;
	double part = part_of(budget, index, outward);

	return memory ? MAX((uint64_t)(part * (double)memory / (1 << 20) + 0.5), 1) : 0;
}

/* What an enclosing `run --cap` set was not chosen by the user, and may be narrowed. */
static bool is_inherited(const struct budget *budget, const char *text, cap_writer *write)
{
	char value[VALUE_SIZE];

	for (unsigned int outward = 1; outward <= budget->depth; outward++) {
		write(budget, outward, value);
		if (!strcmp(text, value))
			return true;
	}
	return false;
}

/* To every framework here but PyTorch, empty is the same as unset. */
static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static bool offer(const char *name, const char *value)
{
	return setting(name) || !setenv(name, value, 1);
}

static bool offer_cap(const struct budget *budget, const char *name, cap_writer *write)
{
	char value[VALUE_SIZE];

	if (setting(name) && !is_inherited(budget, setting(name), write))
		return true;
	write(budget, 0, value);
	return !setenv(name, value, 1);
}

static bool export(const char *name, struct buffer *value)
{
	bool done = !value->failed && (!value->length || !setenv(name, value->data, 1));

	free(value->data);
	return done;
}

/*
 * PyTorch reads only the first of these that is set, so that is the one to add to. If none is, the
 * last is safest: releases that lack the cap ignore it there, and refuse to start otherwise.
 */
static bool cap_torch(const struct budget *budget)
{
	static const char *const names[] = { "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF",
					     "PYTORCH_ALLOC_CONF" };
	const char *name = names[2], *old = "", *key;
	struct buffer options = { 0 };
	char value[VALUE_SIZE];
	size_t length;

	for (size_t i = COUNT_OF(names); i--;) {
		const char *text = getenv(names[i]);

		if (text) {
			name = names[i];
			old = text;
		}
	}
	key = strstr(old, "per_process_memory_fraction");
	if (key && (strncmp(key, TORCH_KEY, strlen(TORCH_KEY)) ||
		    !is_inherited(budget, key + strlen(TORCH_KEY), write_fraction)))
		return true;
	length = key ? (size_t)(key - old) : strlen(old);
	while (length && strchr(", \t\r\n", old[length - 1]))
		length--;
	write_fraction(budget, 0, value);
	gpulock_buffer_printf(&options, "%.*s%s" TORCH_KEY "%s", (int)length, old,
			      length ? "," : "", value);
	return export(name, &options);
}

/* An enclosing run's list may be longer, so it is recognised by its first device's limit. */
static bool is_inherited_limit(const struct budget *budget, const char *text)
{
	char value[VALUE_SIZE];

	for (unsigned int outward = 1; outward <= budget->depth; outward++) {
		snprintf(value, sizeof(value), "=%" PRIu64 "MB", megabytes(budget, 0, outward));
		if (strstr(text, value))
			return true;
	}
	return false;
}

static bool cap_mps(const struct budget *budget)
{
	struct buffer limits = { 0 };

	if (budget->lock->inventory.kind == DEVICE_AMD ||
	    (setting(MPS_LIMIT) && !is_inherited_limit(budget, setting(MPS_LIMIT))))
		return true;
	for (size_t i = 0; i < budget->lock->selection.count; i++)
		if (megabytes(budget, i, 0))
			gpulock_buffer_printf(&limits, "%s%zu=%" PRIu64 "MB",
					      limits.length ? "," : "", i, megabytes(budget, i, 0));
	return export(MPS_LIMIT, &limits);
}

static bool cap_all(const struct budget *budget)
{
	return (setting(JAX_NEWER_FRACTION) || offer_cap(budget, JAX_FRACTION, write_fraction)) &&
	       offer_cap(budget, "CUPY_GPU_MEMORY_LIMIT", write_percent) && cap_torch(budget) &&
	       cap_mps(budget);
}

/* Whoever gives JAX a fraction has said how much it is to take at start-up. */
static bool stop_preallocation(void)
{
	return (setting(JAX_FRACTION) || setting(JAX_NEWER_FRACTION) ||
		offer("XLA_PYTHON_CLIENT_PREALLOCATE", "false")) &&
	       offer("TF_FORCE_GPU_ALLOW_GROWTH", "true");
}

static void gather(struct budget *budget)
{
	for (size_t index = 0; index < budget->lock->selection.count; index++) {
		struct path path = path_of(budget, index);

		budget->depth = MAX(budget->depth, path.depth - 1);
		for (unsigned int i = 0; i < path.depth; i++)
			budget->shared |= path.steps[i].weight != WEIGHT_EXCLUSIVE;
	}
}

int budget_export_ahead(const struct gpulock_lock *lock, const struct path *path, bool cap)
{
	struct budget budget = { .lock = lock, .ahead = path };

	if (lock->name[0] || lock->inventory.kind == DEVICE_PLACEHOLDER)
		return 0;
	gather(&budget);
	if (!budget.shared)
		return 0;
	cap &= millionths(&budget, 0) < MILLION;
	return stop_preallocation() && (!cap || cap_all(&budget)) ? 0 : failure_memory();
}

int budget_export(const struct gpulock_lock *lock, bool cap)
{
	return budget_export_ahead(lock, NULL, cap);
}
