// SPDX-License-Identifier: MIT
/* Helpers that each vendor's code uses to fill an inventory. */
#include "device/vendor.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"

void gpulock_inventory_clear(struct inventory *inventory)
{
	inventory->known = ALL_NEEDS;
	inventory->irregular = inventory->hip_mask = false;
	inventory->shut_out = NULL;
	inventory->count = 0;
}

int gpulock_inventory_add(struct inventory *inventory, const struct device *device)
{
	if (inventory->count == MAX_DEVICES)
		return failure(E2BIG, "there are more than %d devices, which is the limit",
			       MAX_DEVICES);
	inventory->devices[inventory->count] = *device;
	inventory->devices[inventory->count].numa_node = -1;
	inventory->devices[inventory->count++].ordinal = -1;
	return 0;
}

void gpulock_inventory_link(struct inventory *inventory, size_t a, size_t b, enum link link)
{
	if (a != b && inventory->devices[a].links[b] < link)
		inventory->devices[a].links[b] = inventory->devices[b].links[a] = (uint8_t)link;
}

const struct device *gpulock_inventory_find_broken(const struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->devices[i].health >= HEALTH_NEEDS_RESET)
			return &inventory->devices[i];
	return NULL;
}

const struct fault *gpulock_fault_of(enum health health)
{
	static const struct fault faults[] = {
		[HEALTH_PROHIBITED] = { "prohibited", "is in prohibited compute mode",
					"change that with nvidia-smi --compute-mode" },
		[HEALTH_NEEDS_RESET] = { "needs_reset", "needs a reset",
					 "use nvidia-smi --gpu-reset, or reboot" },
		[HEALTH_EMPTY_MIG] = { "empty_mig", "is in MIG mode with no instance",
				       "create one with nvidia-smi mig, or turn MIG off" },
		[HEALTH_UNRESPONSIVE] = { "unresponsive", "does not answer its driver",
					  "see the kernel's log, and reset it or reboot" },
		[HEALTH_LOST] = { "lost", "has fallen off the bus", "reset it or reboot" },
	};

	return &faults[health];
}

int gpulock_device_refuse(const struct device *device)
{
	const struct fault *fault = gpulock_fault_of(device->health);

	return failure(EIO, "device %s %s; %s", device->id, fault->cause, fault->remedy);
}

int gpulock_ask_driver(const struct search *search, const char *what, child_fn *work,
		       struct inventory *inventory)
{
	int64_t limit = gpulock_clock_now() + DRIVER_PATIENCE;

	if (search->needs & WITHOUT_DRIVER)
		return failure(EAGAIN, "only the driver can tell");
	return gpulock_child_run(what, work, inventory, sizeof(*inventory),
				 MIN(search->deadline, limit), search->cancel_fd);
}

char *gpulock_search_path(const struct search *search, char path[SEARCH_PATH_SIZE],
			  const char *format, ...)
{
	int length = snprintf(path, SEARCH_PATH_SIZE, "%s", search->root);
	va_list args;

	length = MIN(length, SEARCH_PATH_SIZE - 1);
	va_start(args, format);
	vsnprintf(path + length, SEARCH_PATH_SIZE - (size_t)length, format, args);
	va_end(args);
	return path;
}

bool gpulock_search_exists(const struct search *search, const char *name)
{
	char path[SEARCH_PATH_SIZE];

	return !access(gpulock_search_path(search, path, "%s", name), F_OK);
}

int gpulock_node_access(const char *path)
{
	return access(path, R_OK | W_OK) ? negative_errno() : 0;
}
