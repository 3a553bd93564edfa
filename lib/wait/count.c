// SPDX-License-Identifier: MIT
/* How many of the selected devices a request needs, and which of them would do. */
#include <sys/param.h>

#include "base/error.h"
#include "base/units.h"
#include "wait/wait.h"

static const struct device *selected(const struct gpulock_lock *lock, size_t index)
{
	return &lock->inventory.devices[lock->selection.indices[index]];
}

int gpulock_refuse_size(const struct gpulock_lock *lock, size_t needed, uint64_t least)
{
	char sizes[MESSAGE_SIZE] = "", size[UNITS_SIZE];

	for (size_t i = 0, same; i < lock->selection.count; i += same) {
		uint64_t memory = selected(lock, i)->memory;

		for (same = 1; i + same < lock->selection.count &&
			       selected(lock, i + same)->memory == memory;)
			same++;
		gpulock_text_append(sizes, sizeof(sizes), "%s", i ? ", " : "");
		if (same > 1)
			gpulock_text_append(sizes, sizeof(sizes), "%zu x ", same);
		gpulock_text_append(sizes, sizeof(sizes), "%s",
				    memory ? gpulock_format_size(size, memory) : "unknown");
	}
	gpulock_format_size(size, least);
	if (needed > 1)
		return failure(ERANGE, "fewer than %zu GPUs have %s; the sizes are %s", needed,
			       size, sizes);
	if (lock->selection.count == 1)
		return failure(ERANGE, "%s is more memory than the GPU has, which is %s", size,
			       sizes);
	return failure(ERANGE, "%s is more memory than any of the GPUs has; the sizes are %s", size,
		       sizes);
}

int gpulock_count_needed(const struct gpulock_request *request, const struct gpulock_lock *lock,
			 size_t *needed, struct card *cards)
{
	size_t count = lock->selection.count, fitting;
	const struct device *unhealthy = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct device *device = selected(lock, i);

		cards[i] = (struct card){ device->memory, device->parent[0] || device->partition,
					  device->integrated, !device->health };
		if (device->health && !unhealthy)
			unhealthy = device;
	}
	*needed = request->count > 0 ? (size_t)request->count : request->devices ? count : 1;
	fitting = gpulock_fit(cards, count, request->min_memory, request->devices ? 0 : *needed);
	/* "All" means all that would do, unless they were listed. */
	if (request->count == GPULOCK_ALL)
		*needed = MAX(fitting, *needed);

	if (*needed > count)
		return failure(ENODEV, "%zu GPUs were asked for, but only %zu %s %s", *needed,
			       count, count == 1 ? "is" : "are",
			       request->devices ? "listed" : "visible");
	if (fitting >= *needed)
		return 0;
	if (!unhealthy)
		return gpulock_refuse_size(lock, *needed, request->min_memory);
	/* By the next request it may have been mended. */
	gpulock_inventory_forget();
	return gpulock_device_refuse(unhealthy);
}

int gpulock_keep_fitting(const struct gpulock_request *request, struct gpulock_lock *lock,
			 size_t *needed)
{
	struct selection *selection = &lock->selection;
	struct card cards[MAX_DEVICES];
	int ret = gpulock_count_needed(request, lock, needed, cards);
	size_t kept = 0;

	for (size_t i = 0; i < selection->count; i++)
		if (cards[i].fits)
			selection->indices[kept++] = selection->indices[i];
	selection->count = kept;
	return ret;
}
