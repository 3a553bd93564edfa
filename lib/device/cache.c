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
struct cache_key {
	bool keeps_ordinals;
	const char *values[COUNT_OF(variables)];
};

/* These are guarded by the global lock, and stay valid in a forked child. */
static struct cache_key cached_key; /* which owns its values */
static void *cached; /* an inventory, cut off after its last device */
static size_t cached_size; /* 0 if there is none */

static bool is_same(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool load(const struct cache_key *key, struct inventory *inventory)
{
	bool found;

	gpulock_global_lock();
	found = cached_size && key->keeps_ordinals == cached_key.keeps_ordinals;
	for (size_t i = 0; found && i < COUNT_OF(variables); i++)
		found = is_same(key->values[i], cached_key.values[i]);
	if (found)
		memcpy(inventory, cached, cached_size);
	gpulock_global_unlock();
	return found;
}

static void store(const struct cache_key *key, const struct inventory *inventory)
{
	size_t size =
		offsetof(struct inventory, devices) + inventory->count * sizeof(struct device);

	gpulock_global_lock();
	free(cached);
	cached = malloc(size);
	cached_size = cached ? size : 0;
	if (cached)
		memcpy(cached, inventory, size);
	cached_key.keeps_ordinals = key->keeps_ordinals;
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		free((char *)cached_key.values[i]);
		cached_key.values[i] = key->values[i] ? strdup(key->values[i]) : NULL;
		if (key->values[i] && !cached_key.values[i])
			cached_size = 0;
	}
	gpulock_global_unlock();
}

int gpulock_inventory_find_cached(struct search search, struct inventory *inventory)
{
	struct cache_key key = { .keeps_ordinals = search.needs & KEEP_ORDINALS };
	int error;

	for (size_t i = 0; i < COUNT_OF(variables); i++)
		key.values[i] = secure_getenv(variables[i]);
	if (load(&key, inventory)) {
		if (!(search.needs & ALL_NEEDS & ~inventory->known))
			return 0;
		/* Or else two callers with different needs would evict each other for ever. */
		search.needs |= inventory->known;
	}
	error = gpulock_inventory_find(&search, inventory);
	if (!error)
		store(&key, inventory);
	return error;
}

void gpulock_inventory_forget(void)
{
	gpulock_global_lock();
	cached_size = 0;
	gpulock_global_unlock();
}

int gpulock_inventory_read(struct inventory *inventory, unsigned int needs, int64_t deadline)
{
	return gpulock_inventory_find_cached((struct search){ "", needs, deadline, -1 }, inventory);
}
