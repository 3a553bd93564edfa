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

static int acquire_name(const struct gpulock_request *request, struct goal goal,
			struct gpulock_lock *lock)
{
	if (request->devices || request->needed || request->terms.memory ||
	    request->terms.idleness == IDLE_REQUIRED)
		return failure(EINVAL, "a named lock has no devices, count, memory or idleness");
	goal.name = request->name;
	goal.needed = 1;
	return gpulock_wait(&goal, &request->terms, &lock->grant);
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

	return failure(ERANGE, "%s is more memory than %s has, which is %s%s%s",
		       gpulock_format_size(wanted, budget),
		       gpulock_title_write(gpulock_title_of(inventory, device), text),
		       gpulock_format_size(size, device->memory), inventory->warning ? "; " : "",
		       inventory->warning ? inventory->warning : "");
}

static int check_budget(const struct goal *goal, uint64_t budget)
{
	const struct inventory *inventory = goal->inventory;
	size_t count = goal->selection->count, large = count;

	for (size_t i = 0; inventory->kind != DEVICE_PLACEHOLDER && i < count; i++) {
		const struct device *device = &inventory->devices[goal->selection->indices[i]];

		if (!device->memory)
			return refuse_unknown_memory(inventory, device);
		if (device->memory < budget && --large < goal->needed)
			return refuse_budget(inventory, device, budget);
	}
	return 0;
}

static void keep_only_held(struct gpulock_lock *lock)
{
	struct selection *selection = &lock->selection;
	size_t held = 0;

	for (size_t i = 0; i < selection->count; i++)
		if (lock->grant.hold->claims[i].stamped)
			selection->indices[held++] = selection->indices[i];
	selection->count = held;
}

/* Only `gpulock run` has a listener. */
static bool is_for_command(const struct gpulock_request *request)
{
	return request->terms.listener;
}

/*
 * Health costs a process one start of the driver, which a plain lock on given devices is spared.
 * The command's wait asks for itself, along with its look for outsiders, once it could go.
 */
static unsigned int needs_of(const struct gpulock_request *request)
{
	bool chooses = request->needed > 0 || (!request->needed && !request->devices);
	bool all_that_work = request->needed == GPULOCK_ALL && !request->devices;
	bool shares = request->terms.weight != WEIGHT_EXCLUSIVE;
	unsigned int needs = is_for_command(request) ? KEEP_ORDINALS : 0;

	if (request->terms.memory)
		needs |= NEED_MEMORY;
	if (chooses)
		needs |= NEED_LINKS;
	if (all_that_work || (!is_for_command(request) && (chooses || shares)))
		needs |= NEED_HEALTH;
	return needs;
}

static int take_devices(const struct gpulock_request *request, struct goal goal,
			struct gpulock_lock *lock)
{
	struct search search = { "", needs_of(request), goal.deadline, request->terms.cancel_fd };
	int ret = gpulock_inventory_search(&lock->inventory, request->devices, search,
					   &lock->selection);

	goal.inventory = &lock->inventory;
	goal.selection = &lock->selection;
	goal.all = request->needed == GPULOCK_ALL;
	goal.listed = request->devices;
	goal.examine = !ret && is_for_command(request) && lock->inventory.kind == DEVICE_NVIDIA;
	if (!ret)
		ret = gpulock_request_count(request, lock, &goal.needed);
	if (!ret && request->terms.memory)
		ret = check_budget(&goal, request->terms.memory);
	if (!ret)
		ret = gpulock_wait(&goal, &request->terms, &lock->grant);
	if (!ret)
		keep_only_held(lock);
	return ret;
}

/* A card that falls off the bus ends its job, and so comes free. It can also renumber the rest. */
static bool was_spoilt_by_wait(const struct gpulock_request *request, struct gpulock_lock *lock)
{
	if (!lock->grant.waited || !gpulock_pci_find_lost("", &lock->inventory))
		return false;
	gpulock_inventory_forget();
	for (size_t i = 0; i < lock->selection.count; i++)
		if (lock->inventory.devices[lock->selection.indices[i]].health)
			return true;
	return request->devices && !is_for_command(request);
}

static int acquire_devices(const struct gpulock_request *request, struct goal goal,
			   struct gpulock_lock *lock)
{
	int ret = take_devices(request, goal, lock);

	while (!ret && was_spoilt_by_wait(request, lock)) {
		ret = gpulock_grant_release(&lock->grant);
		if (!ret)
			ret = take_devices(request, goal, lock);
	}
	return ret;
}

int gpulock_acquire(const struct gpulock_request *request, struct gpulock_lock **lock)
{
	DEFER_CANCELLATION;
	struct gpulock_lock *won;
	struct goal goal = { 0 };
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
	goal.deadline = request->terms.timeout_ms
				? gpulock_clock_deadline(request->terms.timeout_ms)
				: NEVER;

	ret = won->name[0] ? acquire_name(request, goal, won) : acquire_devices(request, goal, won);
	if (ret)
		free(won);
	else
		*lock = won;
	return ret;
}
