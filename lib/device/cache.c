// SPDX-License-Identifier: MIT
/* The last inventory, which stays good until a variable that shaped it changes. */
#include <stdlib.h>
#include <string.h>

#include "base/fd.h"
#include "device/vendor.h"

static const char *const variables[] = {
	"GPULOCK_DEVICES",	   "GPULOCK_IDS",
	"CUDA_VISIBLE_DEVICES",	   "CUDA_DEVICE_ORDER",
	"CUDA_MPS_PIPE_DIRECTORY", "ROCR_VISIBLE_DEVICES",
	"HIP_VISIBLE_DEVICES",	   "GPULOCK_AMD_MASK",
};

/* What an inventory depends on. */
struct key {
	bool keeps_ordinals;
	const char *values[COUNT_OF(variables)];
};

/* All are guarded by the global lock, and just as true in a forked child. */
static bool is_cached;
static struct key cached_key; /* which owns its values */
static struct inventory cached;

static void copy(struct inventory *to, const struct inventory *from)
{
	memcpy(to, from, offsetof(struct inventory, devices) + from->count * sizeof(struct device));
}

static bool is_same(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool recall(const struct key *key, struct inventory *inventory)
{
	bool found;

	gpulock_global_lock();
	found = is_cached && key->keeps_ordinals == cached_key.keeps_ordinals;
	for (size_t i = 0; found && i < COUNT_OF(variables); i++)
		found = is_same(key->values[i], cached_key.values[i]);
	if (found)
		copy(inventory, &cached);
	gpulock_global_unlock();
	return found;
}

static void remember(const struct key *key, const struct inventory *inventory)
{
	gpulock_global_lock();
	is_cached = true;
	cached_key.keeps_ordinals = key->keeps_ordinals;
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		free((char *)cached_key.values[i]);
		cached_key.values[i] = key->values[i] ? strdup(key->values[i]) : NULL;
		is_cached &= cached_key.values[i] || !key->values[i];
	}
	copy(&cached, inventory);
	gpulock_global_unlock();
}

int gpulock_inventory_recall(struct search search, struct inventory *inventory)
{
	struct key key = { .keeps_ordinals = search.needs & KEEP_ORDINALS };
	int error;

	for (size_t i = 0; i < COUNT_OF(variables); i++)
		key.values[i] = secure_getenv(variables[i]);
	if (recall(&key, inventory)) {
		if (!(search.needs & ALL_NEEDS & ~inventory->known))
			return 0;
		/* Or else two callers with different needs would evict each other for ever. */
		search.needs |= inventory->known;
	}
	error = gpulock_inventory_find(&search, inventory);
	if (!error)
		remember(&key, inventory);
	return error;
}

void gpulock_inventory_forget(void)
{
	gpulock_global_lock();
	is_cached = false;
	gpulock_global_unlock();
}

int gpulock_inventory_read(struct inventory *inventory, unsigned int needs, int64_t deadline)
{
	return gpulock_inventory_recall((struct search){ "", needs, deadline, -1 }, inventory);
}
