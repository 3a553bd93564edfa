// SPDX-License-Identifier: MIT
/* What can be done with a lock that is held. */
#include <stdlib.h>
#include <string.h>

#include "api/request.h"
#include "base/cancel.h"
#include "base/error.h"

int gpulock_release(struct gpulock_lock *lock)
{
	DEFER_CANCELLATION;
	int ret;

	if (!lock)
		return 0;
	ret = gpulock_lock_drop(lock);
	free(lock->variables.data);
	free(lock->changes);
	free(lock);
	return ret;
}

int gpulock_lock_count(const struct gpulock_lock *lock)
{
	if (!lock)
		return failure_null();
	return lock->name[0] ? 1 : (int)lock->selection.count;
}

static const struct device *device_at(const struct gpulock_lock *lock, int index)
{
	if (!lock || index < 0 || (size_t)index >= lock->selection.count)
		return NULL;
	return &lock->inventory.devices[lock->selection.indices[index]];
}

const char *gpulock_lock_id(const struct gpulock_lock *lock, int index)
{
	const struct device *device = device_at(lock, index);

	if (lock && lock->name[0] && !index)
		return lock->name;
	return device ? device->id : NULL;
}

int gpulock_lock_ordinal(const struct gpulock_lock *lock, int index)
{
	DEFER_CANCELLATION;
	const struct device *device = device_at(lock, index);
	unsigned int needs = NEED_ORDINALS;
	struct selection selection;
	struct inventory *inventory;
	int ret;

	if (!device)
		return failure(EINVAL, "the lock holds no device at index %d", index);
	/* After a broken card, or with mixed models, only the driver knows. It is asked late. */
	if (gpulock_inventory_find_broken(&lock->inventory))
		needs |= NEED_HEALTH;
	else if (lock->inventory.known & NEED_ORDINALS)
		return device->ordinal;
	inventory = malloc(sizeof(*inventory));
	if (!inventory)
		return failure_memory();
	ret = gpulock_inventory_select(inventory, device->id, needs, NEVER, &selection);
	if (!ret)
		ret = inventory->devices[selection.indices[0]].ordinal;
	free(inventory);
	return ret;
}

static void add_devices(const struct gpulock_lock *lock, struct buffer *variables)
{
	gpulock_inventory_mask(&lock->inventory, &lock->selection, lock->by_uuid, variables);
	for (int i = 0; device_at(lock, i); i++)
		gpulock_buffer_printf(variables, "%s%s",
				      i ? "," : "GPULOCK_IDS=", device_at(lock, i)->id);
	gpulock_buffer_add(variables, "", 1);
	gpulock_buffer_printf(variables, "GPULOCK_COUNT=%d%c", gpulock_lock_count(lock), '\0');
}

static int write_variables(struct gpulock_lock *lock, struct buffer *variables)
{
	struct buffer devices = { 0 };
	int ret;

	if (!lock->name[0])
		add_devices(lock, &devices);
	ret = devices.failed ? failure_memory()
			     : gpulock_hold_export(lock->hold, &devices, variables);
	free(devices.data);
	return !ret && variables->failed ? failure_memory() : ret;
}

static int list_variables(const struct buffer *variables, const char ***result)
{
	const char **list;
	size_t count = 0;

	for (size_t at = 0; at < variables->length; at++)
		count += !variables->data[at];
	list = calloc(count + 1, sizeof(*list));
	if (!list)
		return failure_memory();
	for (size_t i = 0; i < count; i++)
		list[i] = i ? strchr(list[i - 1], '\0') + 1 : variables->data;
	*result = list;
	return 0;
}

int gpulock_lock_environment(struct gpulock_lock *lock, const char *const **changes)
{
	DEFER_CANCELLATION;
	int ret = 0;

	if (!lock || !changes)
		return failure_null();
	if (!lock->changes) {
		free(lock->variables.data);
		lock->variables = (struct buffer){ 0 };
		ret = write_variables(lock, &lock->variables);
		if (!ret)
			ret = list_variables(&lock->variables, &lock->changes);
	}
	*changes = lock->changes;
	return ret;
}
