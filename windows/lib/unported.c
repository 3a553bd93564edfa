// SPDX-License-Identifier: MIT
/* The calls that only Linux has. They exist so that one source builds for both. */
#include <stddef.h>

#include "base/error.h"
#include "gpulock.h"

#define unported() failure(ENOTSUP, "%s() is not supported on Windows", __func__)

int gpulock_lock_set_pid(struct gpulock_lock *lock, pid_t pid)
{
	(void)lock, (void)pid;
	return unported();
}

pid_t gpulock_lock_fork(struct gpulock_lock *lock)
{
	(void)lock;
	return unported();
}

/* Mutexes are the whole machine's. */
const char *gpulock_lock_warning(const struct gpulock_lock *lock)
{
	(void)lock;
	return NULL;
}

int gpulock_status_json(char **json)
{
	if (json)
		*json = NULL;
	return unported();
}

int gpulock_range_lock(int fd, enum gpulock_access access, uint64_t offset, uint64_t size,
		       uint64_t block_size, int64_t timeout_ms, struct gpulock_range **range)
{
	(void)fd, (void)access, (void)offset, (void)size, (void)block_size, (void)timeout_ms;
	if (range)
		*range = NULL;
	return unported();
}

int gpulock_range_unlock(struct gpulock_range *range)
{
	return range ? unported() : 0;
}
