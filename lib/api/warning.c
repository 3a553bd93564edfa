// SPDX-License-Identifier: MIT
/* In a file of its own, so that a program that only locks does not link the search. */
#include "api/request.h"
#include "base/cancel.h"
#include "monitor/isolation.h"

const char *gpulock_lock_warning(const struct gpulock_lock *lock)
{
	DEFER_CANCELLATION;
	enum isolation isolation;

	if (!lock || lock->name[0] || lock->inventory.kind == DEVICE_PLACEHOLDER ||
	    !gpulock_hold_is_ours(lock->hold))
		return NULL;
	isolation = gpulock_isolation_detect();
	if (!isolation || gpulock_isolation_is_bridged(&lock->hold->dir))
		return NULL;
	return gpulock_isolation_warning(isolation);
}
