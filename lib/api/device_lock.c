// SPDX-License-Identifier: MIT
/*
 * The four calls without our prefix. They have an object file to themselves, and nothing else here
 * calls them, so an application with a device_lock() of its own can still link the archive.
 */
#include <stdio.h>

#include "api/request.h"
#include "base/error.h"

static int take(int device, int64_t timeout_ms, struct gpulock_lock **lock)
{
	struct gpulock_request request;
	char list[16];

	snprintf(list, sizeof(list), "%d", device);
	gpulock_request_init(&request);
	request.devices = list;
	request.timeout_ms = timeout_ms;
	return gpulock_acquire(&request, lock);
}

int device_lock(int device, struct gpulock_lock **lock)
{
	return take(device, -1, lock);
}

int device_trylock(int device, struct gpulock_lock **lock)
{
	return take(device, 0, lock);
}

int device_timedlock(int device, int timeout_ms, struct gpulock_lock **lock)
{
	int ret = take(device, timeout_ms, lock);

	return ret == -EBUSY ? -ETIMEDOUT : ret;
}

int device_unlock(struct gpulock_lock *lock)
{
	return gpulock_release(lock);
}
