// SPDX-License-Identifier: MIT
/* What the command does with a lock that the public calls do not offer. */
#include <fcntl.h>

#include "lock/slot.h"
#include "private.h"

pid_t private_lock_fork(struct gpulock_lock *lock)
{
	return gpulock_hold_fork(lock->hold);
}

int private_lock_set_job(struct gpulock_lock *lock, pid_t pid)
{
	return gpulock_hold_set_pid(lock->hold, pid, false);
}

void private_lock_path(const struct gpulock_lock *lock, size_t index, struct path *path)
{
	const struct claim *claim = lock->hold->claims;

	while (!claim->stamped || index--)
		claim++;
	gpulock_claim_path(claim, path);
}

int private_find_lock(const struct directory *dir, const struct roster_entry *entry,
		      struct stat *file, int64_t *offset)
{
	const struct path *path = &entry->record.path;
	struct byte_range bytes =
		entry->waiter ? WHOLE_FILE : gpulock_slot_bytes(path->steps[path->depth - 1].slot);
	struct file locked;
	int ret;

	gpulock_file_init(&locked, dir, entry->waiter ? FILE_TICKET : FILE_LOCK, entry->key,
			  SEAT_OF(entry->order));
	ret = gpulock_file_open(&locked, S_IFREG, O_RDONLY);
	if (ret)
		return ret;
	*file = locked.stat;
	*offset = bytes.start;
	ret = gpulock_bytes_find(locked.fd, bytes, NULL);
	gpulock_file_close(&locked);
	return ret ? MIN(ret, 0) : -ENOENT;
}
