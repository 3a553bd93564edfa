// SPDX-License-Identifier: MIT
#include "base/owned.h"

#include <stddef.h>

#include "base/fd.h"

static uint64_t threads_seen; /* guarded by the global lock */
static _Thread_local uint64_t this_thread; /* unlike a pthread_t, never reused */

void gpulock_owned_add(struct owned **list, struct owned *owned, bool as_thread)
{
	gpulock_global_lock();
	if (!this_thread)
		this_thread = ++threads_seen;
	owned->thread = as_thread ? this_thread : 0;
	owned->next = *list;
	owned->link = list;
	if (*list)
		(*list)->link = &owned->next;
	*list = owned;
	gpulock_global_unlock();
}

void gpulock_owned_remove(struct owned *owned)
{
	gpulock_global_lock();
	if (owned->link) {
		*owned->link = owned->next;
		if (owned->next)
			owned->next->link = owned->link;
	}
	owned->link = NULL;
	gpulock_global_unlock();
}

bool gpulock_owned_by_process(const struct owned *owned)
{
	return owned->epoch == gpulock_fd_epoch();
}

bool gpulock_owned_by_thread(const struct owned *owned)
{
	return owned->thread && owned->thread == this_thread && gpulock_owned_by_process(owned);
}
