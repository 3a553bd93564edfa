// SPDX-License-Identifier: MIT
/* Turns a request for devices or a name into a wait for keys, and gives them back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/request.h"
#include "hold.h"

/* Whatever is not named here must be as in a new request, so no future option is ignored. */
static int check_ported(const struct gpulock_request *request)
{
	struct gpulock_request *plain;
	int ret = gpulock_request_new(&plain);

	if (ret)
		return ret;
	plain->devices = request->devices;
	plain->count = request->count;
	memcpy(plain->name, request->name, sizeof(plain->name));
	plain->by_uuid = request->by_uuid;
	plain->timeout_ms = request->timeout_ms;
	plain->any_thread = request->any_thread;
	memcpy(plain->label, request->label, sizeof(plain->label));
	if (request->weight != plain->weight)
		ret = failure(ENOTSUP, "locks cannot be shared on Windows");
	/* NOLINTNEXTLINE(*-memory-comparison): one function made both, padding and all. */
	else if (memcmp(request, plain, sizeof(*plain)))
		ret = failure(ENOTSUP,
			      "on Windows a request can set only its devices, count, name, "
			      "timeout, label, GPULOCK_UUID_MASK and GPULOCK_ANY_THREAD");
	free(plain);
	return ret;
}

static int acquire_name(const struct gpulock_request *request, int64_t deadline,
			struct gpulock_lock *lock)
{
	char key[KEY_SIZE];
	const char *keys[] = { key };

	if (request->devices || request->count)
		return failure(EINVAL, "a named lock has no devices or count");
	snprintf(key, sizeof(key), "%c%s", KEY_NAMED, request->name);
	return gpulock_hold_take(keys, 1, 1, request, deadline, &lock->hold);
}

static int acquire_devices(const struct gpulock_request *request, int64_t deadline,
			   struct gpulock_lock *lock)
{
	struct selection *selection = &lock->selection;
	int ret = gpulock_inventory_select(&lock->inventory, request->devices, 0, deadline,
					   selection);
	const char *keys[MAX_DEVICES];
	size_t count, needed;

	if (!ret)
		ret = gpulock_keep_fitting(request, lock, &needed);
	if (ret)
		return ret;
	count = selection->count;
	for (size_t i = 0; i < count; i++)
		keys[i] = lock->inventory.devices[selection->indices[i]].id;
	ret = gpulock_hold_take(keys, count, needed, request, deadline, &lock->hold);
	selection->count = 0;
	for (size_t i = 0; !ret && i < count; i++)
		if (lock->hold->claims[i].mark)
			selection->indices[selection->count++] = selection->indices[i];
	return ret;
}

int gpulock_acquire(const struct gpulock_request *request, struct gpulock_lock **lock)
{
	struct gpulock_lock *won;
	int64_t deadline;
	int ret;

	if (lock)
		*lock = NULL;
	ret = request && lock ? check_ported(request) : failure_null();
	if (ret)
		return ret;
	won = calloc(1, sizeof(*won));
	if (!won)
		return failure_memory();
	memcpy(won->name, request->name, sizeof(won->name));
	won->by_uuid = request->by_uuid;
	/* A request that does not wait still has to hear from the driver. */
	deadline = request->timeout_ms ? gpulock_clock_deadline(request->timeout_ms) : NEVER;
	ret = (won->name[0] ? acquire_name : acquire_devices)(request, deadline, won);
	if (ret)
		free(won);
	else
		*lock = won;
	return ret;
}

int gpulock_lock_drop(struct gpulock_lock *lock)
{
	gpulock_hold_release(lock->hold);
	return 0;
}
