// SPDX-License-Identifier: MIT
/* How many of the selected devices a request needs. */
#include "api/request.h"
#include "base/error.h"

static int count_needed(const struct gpulock_request *request, size_t available, size_t *needed)
{
	if (request->needed > 0)
		*needed = (size_t)request->needed;
	else
		*needed = request->needed == GPULOCK_ALL || request->devices ? available : 1;
	if (*needed > available)
		return failure(ENODEV, "%zu GPUs were asked for, but only %zu %s %s", *needed,
			       available, available == 1 ? "is" : "are",
			       request->devices ? "listed" : "visible");
	return 0;
}

/* Leaves the unhealthy out. "All" means all that work, unless they were listed. */
static int keep_only_healthy(const struct gpulock_request *request, struct gpulock_lock *lock,
			     size_t *needed)
{
	struct selection *selection = &lock->selection;
	const struct device *unhealthy = NULL;
	size_t healthy = 0;

	for (size_t i = 0; i < selection->count; i++) {
		const struct device *device = &lock->inventory.devices[selection->indices[i]];

		if (!device->health)
			selection->indices[healthy++] = selection->indices[i];
		else if (!unhealthy)
			unhealthy = device;
	}
	selection->count = healthy;
	if (request->needed == GPULOCK_ALL && !request->devices)
		*needed = MAX(healthy, 1);
	if (!unhealthy || healthy >= *needed)
		return 0;
	/* By the next request it may have been mended. */
	gpulock_inventory_forget();
	return gpulock_device_refuse(unhealthy);
}

int gpulock_request_count(const struct gpulock_request *request, struct gpulock_lock *lock,
			  size_t *needed)
{
	int ret = count_needed(request, lock->selection.count, needed);

	return ret ? ret : keep_only_healthy(request, lock, needed);
}
