// SPDX-License-Identifier: MIT
/* Is there a GPU to test on? Only a missing one is a reason to skip. */
#include <stdio.h>
#include <stdlib.h>

#include "api/request.h"
#include "base/cancel.h"
#include "base/error.h"
#include "device/entry.h"
#include "device/mask.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvidia.h"
#include "gpulock.h"

static const struct search search = { "", NEED_HEALTH | KEEP_ORDINALS, NEVER, -1 };

static bool is_skip(int error)
{
	return error == -ENOENT || error == -ENODEV;
}

/* -ENODEV if too few of the visible devices work, but -EIO if one of them is unhealthy. */
static int count_working(const struct inventory *inventory, int want, const char *what)
{
	const struct device *unhealthy = NULL;
	size_t have = 0;

	for (size_t i = 0; i < inventory->count; i++) {
		const struct device *device = &inventory->devices[i];

		if (device->ordinal >= 0 && device->health)
			unhealthy = device;
		have += device->ordinal >= 0 && !device->health;
	}
	gpulock_say("this process can use %zu %s%s", have, what, have == 1 ? "" : "s");
	if (have >= (size_t)want)
		return 0;
	return unhealthy ? gpulock_device_refuse(unhealthy)
			 : failure(ENODEV, "%s, but needs %d", gpulock_message(), want);
}

/* For devices that have no driver to try, the inventory is all that we can check. */
static int count_visible(struct inventory *inventory, int want, const char *what)
{
	struct selection visible;
	int error = gpulock_inventory_choose(inventory, NULL, &visible);

	return error ? error : count_working(inventory, want, what);
}

/* The most devices that a mask can show. It ends at an entry that could name none. */
static size_t mask_limit(const char *name)
{
	const char *mask = secure_getenv(name);
	size_t count = mask ? 0 : SIZE_MAX;
	char entry[ENTRY_SIZE];

	while (gpulock_entry_next(&mask, entry) &&
	       (gpulock_entry_number(entry) >= 0 || gpulock_entry_is_uuid(entry)))
		count++;
	return count;
}

static int refuse_closed(const struct inventory *inventory)
{
	return failure(EIO, "a GPU cannot be used: %s", inventory->shut_out);
}

/* Fails as gpulock_cuda_list() does. `listed` is how many devices CUDA has. */
static int count_nvidia(struct inventory *inventory, int want, bool health, size_t *listed)
{
	const char *mask = secure_getenv("CUDA_VISIBLE_DEVICES");
	int error = gpulock_cuda_list(&search, CUDA_AS_MASKED, inventory);

	*listed = error ? 0 : inventory->count;
	if (error == -ENODEV && mask)
		gpulock_say("%s; CUDA_VISIBLE_DEVICES is '%s'", gpulock_message(), mask);
	if (error == -ENOENT && gpulock_nvidia_is_in_kernel())
		gpulock_say("the kernel shows an NVIDIA GPU, but " CUDA_LIBRARY " is missing, "
			    "which usually means a broken container: %s",
			    gpulock_message());
	if (error)
		return error;
	if (health)
		gpulock_nvidia_examine(&search, inventory);
	gpulock_mask_apply_cuda(inventory, NULL);
	return count_working(inventory, want, "NVIDIA GPU");
}

/* CUDA leaves out a card that it cannot use, so a skip stands only if it has left out none. */
static int confirm_skip(struct inventory *inventory, size_t listed, int skip)
{
	char reason[MESSAGE_SIZE];
	struct selection visible;
	int error;

	if (mask_limit("CUDA_VISIBLE_DEVICES") <= listed)
		return skip;
	snprintf(reason, sizeof(reason), "%s", gpulock_message());
	error = gpulock_vendor_find(DEVICE_NVIDIA, &search, inventory);
	if (error)
		return is_skip(error) ? -EIO : error;
	if (inventory->shut_out)
		return refuse_closed(inventory);
	gpulock_mask_visible(inventory, &visible);
	/* If CUDA runs in this process, the ordinals are its own, and hide what it left out. */
	gpulock_mask_apply_cuda(inventory, secure_getenv("CUDA_VISIBLE_DEVICES"));
	if (count_working(inventory, INT_MAX, "NVIDIA GPU") == -EIO)
		return -EIO;
	/* Under MIG or MPS, CUDA shows a process only some of the devices that work. */
	if (visible.count > listed && !(listed && inventory->irregular))
		return failure(EIO, "CUDA cannot use an NVIDIA GPU that is there: %s", reason);
	return failure(-skip, "%s", reason);
}

/* Returns `otherwise` on a machine with no AMD GPU. */
static int count_amd(struct inventory *inventory, int want, int otherwise)
{
	const char *hip = secure_getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES"
							       : "CUDA_VISIBLE_DEVICES";
	size_t limit = MIN(mask_limit("ROCR_VISIBLE_DEVICES"), mask_limit(hip));
	int error = gpulock_vendor_find(DEVICE_AMD, &search, inventory);

	if (error || (!inventory->count && !inventory->shut_out))
		return error ? error : otherwise;
	error = count_visible(inventory, want, "AMD GPU");
	if (error == -ENODEV && inventory->shut_out && limit > inventory->count)
		return refuse_closed(inventory);
	return error;
}

/* Fails as gpulock_cuda_list() does. */
static int examine(int want, bool health, struct inventory *inventory)
{
	int error = gpulock_vendor_find(DEVICE_DECLARED, &search, inventory);
	size_t listed;

	if (error || inventory->count)
		return error ? error : count_visible(inventory, want, "declared device");
	error = count_nvidia(inventory, want, health, &listed);
	if (is_skip(error) && !listed)
		error = count_amd(inventory, want, error);
	return is_skip(error) ? confirm_skip(inventory, listed, error) : error;
}

static enum gpulock_state state_of(int error)
{
	switch (-error) {
	case 0:
		return GPULOCK_USABLE;
	case ENOENT:
		return GPULOCK_NO_DRIVER;
	case ENOEXEC:
		return GPULOCK_STUB;
	case ENODEV:
		return GPULOCK_NO_DEVICE;
	default:
		return GPULOCK_BROKEN_HOST;
	}
}

static int probe(int count, bool health)
{
	struct inventory *inventory;
	int error;

	if (count < 1 && count != GPULOCK_ALL)
		return failure(EINVAL, "cannot look for %d GPUs: ask for 1 or more", count);
	inventory = malloc(sizeof(*inventory));
	error = inventory ? examine(MAX(count, 1), health, inventory) : failure_memory();
	free(inventory);
	return error;
}

int gpulock_probe_with(int count, bool health, enum gpulock_state *state)
{
	DEFER_CANCELLATION;
	int required = gpulock_gpu_required();
	int error = required < 0 ? required : probe(count, health);
	enum gpulock_state found = state_of(error);

	if (state)
		*state = found;
	if (found == GPULOCK_USABLE || found == GPULOCK_BROKEN_HOST)
		return error;
	if (required)
		return failure(ENXIO, "%s, and GPULOCK_REQUIRE_GPU forbids a skip",
			       gpulock_message());
	return -ENODEV;
}

int gpulock_probe(int count, enum gpulock_state *state)
{
	return gpulock_probe_with(count, true, state);
}

int gpulock_is_stub(int cuda_result)
{
	return cuda_is_stub(cuda_result);
}
