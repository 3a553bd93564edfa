// SPDX-License-Identifier: MIT
/* Turns a request for devices or a name into a wait for keys. */
#include <stdlib.h>
#include <string.h>

#include "api/lazy.h"
#include "api/request.h"
#include "base/cancel.h"
#include "base/error.h"
#include "device/pci.h"
#include "monitor/inquiry.h"

_Static_assert(MAX_DEVICES <= MAX_KEYS, "a request may want every device");

static int acquire_name(const struct gpulock_request *request, int64_t deadline,
			struct gpulock_lock *lock)
{
	if (request->devices || request->count || request->memory || request->min_memory ||
	    request->idleness == IDLE_REQUIRED)
		return failure(EINVAL, "a named lock has no devices, count, memory or idleness");
	return gpulock_wait(request, lock, deadline);
}

/*
 * Learning about health starts the driver, so a plain lock on listed devices goes without. So, at
 * first, does a request that will ask anyway, once it has its place in the queue.
 */
static unsigned int needs_of(const struct gpulock_request *request, bool asks_later)
{
	bool chooses = request->count > 0 || !request->devices;
	unsigned int needs = (request->for_job ? KEEP_ORDINALS : 0) | (chooses ? NEED_LINKS : 0);

	if (asks_later)
		return needs | (request->for_job ? WITHOUT_DRIVER : 0);
	if (request->memory || request->min_memory)
		needs |= NEED_MEMORY;
	if (chooses || request->weight != WEIGHT_EXCLUSIVE || looks_before_taking(request))
		needs |= NEED_HEALTH;
	return needs;
}

/* Where only the driver can list the cards, the wait goes on with the one that did. */
static int search_for_job(const struct gpulock_request *request, struct search search,
			  struct gpulock_lock *lock)
{
	int64_t started = gpulock_clock_now();
	struct inquiry inquiry = { .inventory = &lock->inventory,
				   .selection = &lock->selection,
				   .deadline = MIN(search.deadline, started + DRIVER_PATIENCE),
				   .cancel_fd = search.cancel_fd };
	int ret;

	search.needs &= ~WITHOUT_DRIVER;
	do
		ret = gpulock_inquiry_search(&inquiry, request->devices, search,
					     gpulock_clock_now() + SECOND);
	while (ret == -EINPROGRESS &&
	       !(ret = gpulock_tell_of_driver(request, started, DEVICE_NVIDIA)));
	lock->survey = inquiry.survey;
	return ret;
}

static int wait_for_devices(const struct gpulock_request *request, bool asks_later,
			    int64_t deadline, struct gpulock_lock *lock)
{
	struct search search = { "", needs_of(request, asks_later), deadline, request->cancel_fd };
	int ret = gpulock_inventory_search(&lock->inventory, request->devices, search,
					   &lock->selection);
	size_t needed;

	if (ret == -EAGAIN && search.needs & WITHOUT_DRIVER)
		ret = search_for_job(request, search, lock);
	if (!ret)
		ret = gpulock_keep_fitting(request, lock, &needed);
	if (!ret)
		ret = gpulock_wait(request, lock, deadline);
	gpulock_survey_free(lock->survey);
	lock->survey = NULL;
	return ret;
}

static int take_devices(const struct gpulock_request *request, int64_t deadline,
			struct gpulock_lock *lock)
{
	int ret = looks_before_taking(request) ? wait_for_devices(request, true, deadline, lock)
					       : -ENODATA;

	return ret == -ENODATA ? wait_for_devices(request, false, deadline, lock) : ret;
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
	int ret = gpulock_lazy_join(request, deadline);

	if (!ret)
		ret = take_devices(request, deadline, lock);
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
