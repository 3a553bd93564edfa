// SPDX-License-Identifier: MIT
/* What can be done with a lock that is held. */
#include <stdlib.h>
#include <string.h>

#include "api/request.h"
#include "hold.h"

int gpulock_release(struct gpulock_lock *lock)
{
	if (lock) {
		gpulock_hold_release(lock->grant.hold);
		free(lock->variables.data);
		free(lock->changes);
		free(lock);
	}
	return 0;
}

int gpulock_lock_count(const struct gpulock_lock *lock)
{
	return lock ? (int)lock->grant.hold->needed : failure_null();
}

const char *gpulock_lock_id(const struct gpulock_lock *lock, int index)
{
	if (!lock || index < 0 || index >= gpulock_lock_count(lock))
		return NULL;
	return lock->name[0] ? lock->name
			     : lock->inventory.devices[lock->selection.indices[index]].id;
}

int gpulock_lock_ordinal(const struct gpulock_lock *lock, int index)
{
	const char *id = gpulock_lock_id(lock, index);
	struct selection selection;
	struct inventory *inventory;
	int ret;

	if (!id || lock->name[0])
		return failure(EINVAL, "the lock holds no device at index %d", index);
	if (lock->inventory.known & NEED_ORDINALS)
		return lock->inventory.devices[lock->selection.indices[index]].ordinal;
	/* With mixed models only the driver knows, and it is not asked until someone cares. */
	inventory = malloc(sizeof(*inventory));
	if (!inventory)
		return failure_memory();
	ret = gpulock_inventory_select(inventory, id, NEED_ORDINALS, NEVER, &selection);
	if (!ret)
		ret = inventory->devices[selection.indices[0]].ordinal;
	free(inventory);
	return ret;
}

/* Each variable is followed by a NUL. */
static int write_variables(struct gpulock_lock *lock, struct buffer *variables)
{
	int ret;

	if (!lock->name[0]) {
		gpulock_inventory_mask(&lock->inventory, &lock->selection, lock->by_uuid,
				       variables);
		for (int i = 0; gpulock_lock_id(lock, i); i++)
			gpulock_buffer_printf(variables, "%s%s",
					      i ? "," : "GPULOCK_IDS=", gpulock_lock_id(lock, i));
		gpulock_buffer_printf(variables, "%cGPULOCK_COUNT=%d%c", '\0',
				      gpulock_lock_count(lock), '\0');
	}
	gpulock_buffer_printf(variables, "GPULOCK_TOKEN=");
	ret = gpulock_token_write(lock->grant.hold, variables);
	gpulock_buffer_add(variables, "", 1);
	return !ret && variables->failed ? failure_memory() : ret;
}

static int list_variables(struct gpulock_lock *lock)
{
	struct buffer *variables = &lock->variables;
	size_t count = 0;
	int ret;

	free(variables->data);
	*variables = (struct buffer){ 0 };
	ret = write_variables(lock, variables);
	if (ret)
		return ret;
	for (size_t at = 0; at < variables->length; at++)
		count += !variables->data[at];
	lock->changes = calloc(count + 1, sizeof(*lock->changes));
	if (!lock->changes)
		return failure_memory();
	for (size_t i = 0; i < count; i++)
		lock->changes[i] = i ? strchr(lock->changes[i - 1], '\0') + 1 : variables->data;
	return 0;
}

int gpulock_lock_environment(struct gpulock_lock *lock, const char *const **changes)
{
	int ret;

	if (!lock || !changes)
		return failure_null();
	ret = lock->changes ? 0 : list_variables(lock);
	*changes = lock->changes;
	return ret;
}
