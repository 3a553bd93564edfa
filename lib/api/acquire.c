// SPDX-License-Identifier: MIT
/* Turns a request for devices or a name into a wait for keys. */
#include <stdlib.h>
#include <string.h>

#include "api/request.h"
#include "base/cancel.h"
#include "base/error.h"
#include "base/units.h"
#include "device/pci.h"

_Static_assert(MAX_DEVICES <= MAX_KEYS, "a request may want every device");

static int acquire_name(const struct gpulock_request *request, int64_t deadline,
			struct gpulock_lock *lock)
{
	if (request->devices || request->count || request->memory ||
	    request->idleness == IDLE_REQUIRED)
		return failure(EINVAL, "a named lock has no devices, count, memory or idleness");
	return gpulock_wait(request, lock, deadline);
}

static int refuse_unknown_memory(const struct inventory *inventory, const struct device *device)
{
	char text[TITLE_SIZE];

	return failure(ENOTSUP, "the memory of %s is not known; ask for a fraction%s",
		       gpulock_title_write(gpulock_title_of(inventory, device), text),
		       inventory->kind == DEVICE_DECLARED
			       ? ", or declare it in GPULOCK_DEVICES as ID:24G"
			       : "");
}

static int refuse_budget(const struct inventory *inventory, const struct device *device,
			 uint64_t budget)
{
	char text[TITLE_SIZE], wanted[UNITS_SIZE], size[UNITS_SIZE];

	return failure(ERANGE, "%s is more memory than %s has, which is %s",
		       gpulock_format_size(wanted, budget),
		       gpulock_title_write(gpulock_title_of(inventory, device), text),
		       gpulock_format_size(size, device->memory));
}

static int check_budget(const struct gpulock_lock *lock, size_t needed, uint64_t budget)
{
	const struct inventory *inventory = &lock->inventory;
	size_t count = lock->selection.count, large = count;

	for (size_t i = 0; inventory->kind != DEVICE_PLACEHOLDER && i < count; i++) {
		const struct device *device = &inventory->devices[lock->selection.indices[i]];

		if (!device->memory)
			return refuse_unknown_memory(inventory, device);
		if (device->memory < budget && --large < needed)
			return refuse_budget(inventory, device, budget);
	}
	return 0;
}

/*
 * Learning about health starts the driver, so a plain lock on listed devices goes without. A wait
 * for a job asks later, in the same look as for outsiders.
 */
static unsigned int needs_of(const struct gpulock_request *request)
{
	bool chooses = request->count > 0 || (!request->count && !request->devices);
	bool all_that_work = request->count == GPULOCK_ALL && !request->devices;
	bool shares = request->weight != WEIGHT_EXCLUSIVE;
	unsigned int needs = request->for_job ? KEEP_ORDINALS : 0;

	if (request->memory)
		needs |= NEED_MEMORY;
	if (chooses)
		needs |= NEED_LINKS;
	if (all_that_work || (!request->for_job && (chooses || shares)))
		needs |= NEED_HEALTH;
	return needs;
}

static int take_devices(const struct gpulock_request *request, int64_t deadline,
			struct gpulock_lock *lock)
{
	struct search search = { "", needs_of(request), deadline, request->cancel_fd };
	int ret = gpulock_inventory_search(&lock->inventory, request->devices, search,
					   &lock->selection);
	size_t needed;

	if (!ret)
		ret = gpulock_keep_healthy(request, lock, &needed);
	if (!ret && request->memory)
		ret = check_budget(lock, needed, request->memory);
	return ret ? ret : gpulock_wait(request, lock, deadline);
}

/* A card that falls off the bus ends its job, and so comes free. It can also renumber the rest. */
static bool lost_a_card(const struct gpulock_request *request, struct gpulock_lock *lock)
{
	if (!lock->waited || !gpulock_pci_find_lost("", &lock->inventory))
		return false;
	gpulock_inventory_forget();
	for (size_t i = 0; i < lock->selection.count; i++)
		if (lock->inventory.devices[lock->selection.indices[i]].health)
			return true;
	return request->devices && !request->for_job;
}

static int acquire_devices(const struct gpulock_request *request, int64_t deadline,
			   struct gpulock_lock *lock)
{
	int ret = take_devices(request, deadline, lock);

	while (!ret && lost_a_card(request, lock)) {
		ret = gpulock_lock_drop(lock);
		if (!ret)
			ret = take_devices(request, deadline, lock);
	}
	return ret;
}

int gpulock_acquire(const struct gpulock_request *request, struct gpulock_lock **lock)
{
	DEFER_CANCELLATION;
	struct gpulock_lock *won;
	int64_t deadline;
	int ret;

	if (lock)
		*lock = NULL;
	if (!request || !lock)
		return failure_null();
	won = malloc(sizeof(*won));
	if (!won)
		return failure_memory();
	/* The inventory is large, and is filled only as far as it is used. */
	memset(won, 0, offsetof(struct gpulock_lock, inventory));
	memcpy(won->name, request->name, sizeof(won->name));
	won->by_uuid = request->by_uuid;
	/* A request that does not queue still has to hear from the driver. */
	deadline = request->timeout_ms ? gpulock_clock_deadline(request->timeout_ms) : NEVER;

	ret = won->name[0] ? acquire_name(request, deadline, won)
			   : acquire_devices(request, deadline, won);
	if (ret)
		free(won);
	else
		*lock = won;
	return ret;
}
