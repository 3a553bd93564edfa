// SPDX-License-Identifier: MIT
/* The last inventory, which stays good until a variable that shaped it changes. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "device/vendor.h"

static const char *const variables[] = {
	"GPULOCK_DEVICES",	   "GPULOCK_IDS",
	"CUDA_VISIBLE_DEVICES",	   "CUDA_DEVICE_ORDER",
	"CUDA_MPS_PIPE_DIRECTORY", "ROCR_VISIBLE_DEVICES",
	"HIP_VISIBLE_DEVICES",	   "GPULOCK_AMD_MASK",
};

/* Both are guarded by the global lock, and just as true in a forked child. */
static struct buffer cached_key;
static struct inventory cached;

static void make_key(const struct search *search, struct buffer *key)
{
	gpulock_buffer_add(key, search->needs & KEEP_ORDINALS ? "+" : "-", 1);
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		const char *value = secure_getenv(variables[i]);

		gpulock_buffer_add(key, value ? "=" : "-", 1);
		if (value)
			gpulock_buffer_add(key, value, strlen(value) + 1);
	}
}

static void copy(struct inventory *to, const struct inventory *from)
{
	memcpy(to, from, offsetof(struct inventory, devices) + from->count * sizeof(struct device));
}

static bool recall(const struct buffer *key, struct inventory *inventory)
{
	bool found;

	gpulock_global_lock();
	found = cached_key.data && key->length == cached_key.length &&
		!memcmp(key->data, cached_key.data, key->length);
	if (found)
		copy(inventory, &cached);
	gpulock_global_unlock();
	return found;
}

/* Trades `key` for the old one. */
static void remember(struct buffer *key, const struct inventory *inventory)
{
	struct buffer old;

	gpulock_global_lock();
	old = cached_key;
	cached_key = *key;
	copy(&cached, inventory);
	gpulock_global_unlock();
	*key = old;
}

static int recall_or_find(struct buffer *key, struct search *search, struct inventory *inventory)
{
	int error;

	if (recall(key, inventory)) {
		if (!(search->needs & ALL_NEEDS & ~inventory->known))
			return 0;
		/* Or else two callers with different needs would evict each other for ever. */
		search->needs |= inventory->known;
	}
	error = gpulock_inventory_find(search, inventory);
	if (!error)
		remember(key, inventory);
	return error;
}

int gpulock_inventory_recall(struct search search, struct inventory *inventory)
{
	struct buffer key = { 0 };
	int error;

	make_key(&search, &key);
	error = key.failed ? failure_memory() : recall_or_find(&key, &search, inventory);
	free(key.data);
	return error;
}

void gpulock_inventory_forget(void)
{
	gpulock_global_lock();
	cached_key.length = 0;
	gpulock_global_unlock();
}

int gpulock_inventory_read(struct inventory *inventory, unsigned int needs, int64_t deadline)
{
	return gpulock_inventory_recall((struct search){ "", needs, deadline, -1 }, inventory);
}
