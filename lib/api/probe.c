// SPDX-License-Identifier: MIT
/* Is there a GPU to test on? Only a missing one is a reason to skip. */
#include <stdlib.h>

#include "base/cancel.h"
#include "base/error.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvidia.h"
#include "gpulock.h"

static int compare(size_t have, int want, const char *what)
{
	gpulock_say("this process can use %zu %s%s", have, what, have == 1 ? "" : "s");
	if (have < (size_t)want)
		return failure(ENODEV, "%s, but needs %d", gpulock_message(), want);
	return 0;
}

/* For devices that have no driver to try, being in the inventory is all that we can check. */
static int count_visible(struct inventory *inventory, int want, const char *what)
{
	struct selection visible;
	int error = gpulock_inventory_choose(inventory, NULL, &visible);

	return error ? error : compare(visible.count, want, what);
}

/* Fails as gpulock_cuda_list() does. */
static int examine(int want, struct inventory *inventory)
{
	const struct search search = { .root = "", .deadline = NEVER, .cancel_fd = -1 };
	const char *mask = secure_getenv("CUDA_VISIBLE_DEVICES");
	int error = gpulock_vendor_find(DEVICE_DECLARED, &search, inventory), cuda;

	if (error || inventory->count)
		return error ? error : count_visible(inventory, want, "declared device");
	cuda = gpulock_cuda_list(&search, CUDA_AS_MASKED, inventory);
	if (cuda != -ENOENT && cuda != -ENODEV)
		return cuda ? cuda : compare(inventory->count, want, "NVIDIA GPU");
	if (cuda == -ENODEV && mask)
		gpulock_say("%s; CUDA_VISIBLE_DEVICES is '%s'", gpulock_message(), mask);
	if (cuda == -ENOENT && gpulock_nvidia_is_in_kernel())
		gpulock_say("the kernel shows an NVIDIA GPU, but " CUDA_LIBRARY " is missing, "
			    "which usually means a broken container: %s",
			    gpulock_message());
	error = gpulock_vendor_find(DEVICE_AMD, &search, inventory);
	if (error || (!inventory->count && !inventory->shut_out))
		return error ? error : cuda;
	return count_visible(inventory, want, "AMD GPU");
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

static int probe(int count)
{
	struct inventory *inventory;
	int error;

	if (count < 1 && count != GPULOCK_ALL)
		return failure(EINVAL, "cannot look for %d GPUs: ask for 1 or more", count);
	inventory = malloc(sizeof(*inventory));
	error = inventory ? examine(MAX(count, 1), inventory) : failure_memory();
	free(inventory);
	return error;
}

int gpulock_probe(int count, enum gpulock_state *state)
{
	DEFER_CANCELLATION;
	int required = gpulock_gpu_required();
	int error = required < 0 ? required : probe(count);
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

int gpulock_is_stub(int cuda_result)
{
	return cuda_is_stub(cuda_result);
}
