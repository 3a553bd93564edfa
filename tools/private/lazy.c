// SPDX-License-Identifier: MIT
#include "private/lazy.h"

#include <stdlib.h>

static size_t count_enabled(const struct gpulock_lock *lock)
{
	size_t count = 0;

	for (size_t i = 0; i < lock->selection.count; i++)
		count += !gpulock_is_disabled(&lock->hold->dir, gpulock_lock_id(lock, (int)i));
	return count;
}

int private_lock_empty(const struct gpulock_request *request, struct gpulock_lock **result,
		       size_t *count)
{
	bool all = request->count == GPULOCK_ALL, by_size = request->memory || request->min_memory;
	unsigned int needs = KEEP_ORDINALS | (all ? NEED_HEALTH : 0) | (by_size ? NEED_MEMORY : 0);
	struct gpulock_lock *lock = calloc(1, sizeof(*lock));
	int ret = lock ? gpulock_inventory_select(&lock->inventory, request->devices, needs, NEVER,
						  &lock->selection)
		       : failure_memory();

	if (!ret)
		ret = lock->inventory.kind != DEVICE_NVIDIA;
	if (!ret)
		ret = gpulock_keep_fitting(request, lock, count);
	if (!ret)
		ret = gpulock_hold_new(1, request->label, &lock->hold);
	if (ret) {
		free(lock);
		return ret;
	}
	gpulock_claim_init(lock->hold->claims, &lock->hold->dir, gpulock_lock_id(lock, 0));
	lock->hold->taken = gpulock_clock_now();
	lock->hold->record.began = gpulock_moment_now();
	if (all && !request->force)
		*count = MAX(count_enabled(lock), 1);
	*result = lock;
	return 0;
}
