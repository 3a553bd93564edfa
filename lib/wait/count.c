// SPDX-License-Identifier: MIT
/* How many of the selected devices a request needs. */
#include <sys/param.h>

#include "base/error.h"
#include "wait/wait.h"

int gpulock_count_needed(const struct gpulock_request *request, const struct gpulock_lock *lock,
			 size_t *needed)
{
	size_t selected = lock->selection.count, healthy = 0;
	const struct device *unhealthy = NULL;

	for (size_t i = 0; i < selected; i++) {
		const struct device *device = &lock->inventory.devices[lock->selection.indices[i]];

		healthy += !device->health;
		if (device->health && !unhealthy)
			unhealthy = device;
	}
	if (request->count > 0)
		*needed = (size_t)request->count;
	else if (request->devices)
		*needed = selected;
	else /* "All" means all that work, unless they were listed. */
		*needed = request->count == GPULOCK_ALL ? MAX(healthy, 1) : 1;

	if (*needed > selected)
		return failure(ENODEV, "%zu GPUs were asked for, but only %zu %s %s", *needed,
			       selected, selected == 1 ? "is" : "are",
			       request->devices ? "listed" : "visible");
	if (!unhealthy || healthy >= *needed)
		return 0;
	/* By the next request it may have been mended. */
	gpulock_inventory_forget();
	return gpulock_device_refuse(unhealthy);
}

int gpulock_keep_healthy(const struct gpulock_request *request, struct gpulock_lock *lock,
			 size_t *needed)
{
	struct selection *selection = &lock->selection;
	int ret = gpulock_count_needed(request, lock, needed);
	size_t healthy = 0;

	for (size_t i = 0; i < selection->count; i++)
		if (!lock->inventory.devices[selection->indices[i]].health)
			selection->indices[healthy++] = selection->indices[i];
	selection->count = healthy;
	return ret;
}
