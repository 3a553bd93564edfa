// SPDX-License-Identifier: MIT
/* Turns a request for devices or a name into a wish for keys. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/idle.h"
#include "base/error.h"

_Static_assert(MAX_DEVICES <= MAX_KEYS, "a request may want every device");

static int acquire_name(const struct gpulock_request *request, struct wish wish,
			struct gpulock_lock *lock)
{
	struct candidate candidate = { 0 };

	if (request->devices || request->needed || request->terms.memory ||
	    request->flags & GPULOCK_REQUIRE_IDLE)
		return failure(EINVAL, "a named lock has no devices, count, memory or idleness");
	snprintf(candidate.key, sizeof(candidate.key), "%c%s", KEY_NAMED, request->name);
	snprintf(candidate.title, sizeof(candidate.title), "the lock %s", request->name);
	wish.candidates = &candidate;
	wish.count = wish.needed = 1;
	return gpulock_wish_fulfil(&wish, &lock->hold);
}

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

static int describe(const struct gpulock_request *request, const struct inventory *inventory,
		    const struct device *device, struct candidate *candidate)
{
	/* As much of a UUID as people need to tell cards apart. */
	int shown = inventory->kind == DEVICE_NVIDIA ? (int)strlen("GPU-01234567") : NAME_SIZE;

	snprintf(candidate->key, sizeof(candidate->key), "%s", device->id);
	if (inventory->known & NEED_ORDINALS && device->ordinal >= 0)
		snprintf(candidate->title, sizeof(candidate->title), "GPU %d (%.*s)",
			 device->ordinal, shown, device->id);
	else
		snprintf(candidate->title, sizeof(candidate->title), "%s", device->id);
	/* The placeholder has no memory to divide, so a budget of any size takes all of it. */
	candidate->capacity =
		inventory->kind == DEVICE_PLACEHOLDER ? request->terms.memory : device->memory;
	if (request->terms.memory && !candidate->capacity)
		return failure(ENOTSUP, "the memory of %s is not known; ask for a fraction%s",
			       candidate->title,
			       inventory->kind == DEVICE_DECLARED
				       ? ", or declare it in GPULOCK_DEVICES as ID:24G"
				       : "");
	return 0;
}

static void keep_only_held(struct gpulock_lock *lock)
{
	struct selection *selection = &lock->selection;
	size_t held = 0;

	for (size_t i = 0; i < selection->count; i++)
		if (lock->hold->claims[i].stamped)
			selection->indices[held++] = selection->indices[i];
	selection->count = held;
}

static int acquire_devices(const struct gpulock_request *request, struct wish wish,
			   struct gpulock_lock *lock)
{
	struct idle_judge judge = { .request = request, .lock = lock, .wish = &wish };
	struct inventory *inventory = &lock->inventory;
	struct search search = {
		.root = "",
		.needs = request->terms.memory ? NEED_MEMORY : 0,
		.deadline = wish.deadline,
		.cancel_fd = request->terms.cancel_fd,
	};
	int ret = gpulock_inventory_search(inventory, request->devices, search, &lock->selection);

	if (!ret)
		ret = count_needed(request, lock->selection.count, &wish.needed);
	if (ret)
		return ret;
	wish.count = lock->selection.count;
	wish.candidates = calloc(wish.count, sizeof(*wish.candidates));
	if (!wish.candidates)
		return failure_memory();
	for (size_t i = 0; !ret && i < wish.count; i++)
		ret = describe(request, inventory, &inventory->devices[lock->selection.indices[i]],
			       &wish.candidates[i]);
	if (request->flags & (GPULOCK_PREFER_IDLE | GPULOCK_REQUIRE_IDLE)) {
		wish.judge = gpulock_idle_judge;
		wish.judge_data = &judge;
	}
	if (!ret)
		ret = gpulock_wish_fulfil(&wish, &lock->hold);
	if (!ret)
		keep_only_held(lock);
	free(wish.candidates);
	return ret;
}

int gpulock_acquire(const struct gpulock_request *request, struct gpulock_lock **lock)
{
	struct gpulock_lock *won;
	struct wish wish = { 0 };
	int ret, cancel_state;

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
	won->by_uuid = request->flags & GPULOCK_UUID_MASK;
	wish.terms = &request->terms;
	/* A request that does not queue still has to hear from the driver. */
	wish.deadline =
		wish.terms->timeout_ms ? gpulock_clock_deadline(wish.terms->timeout_ms) : NEVER;

	/* A thread cancelled halfway would leave its ticket or its lock for good. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	ret = won->name[0] ? acquire_name(request, wish, won) : acquire_devices(request, wish, won);
	pthread_setcancelstate(cancel_state, NULL);
	if (ret)
		free(won);
	else
		*lock = won;
	return ret;
}
