// SPDX-License-Identifier: MIT
#include "lock/tidy.h"

#include "lock/slot.h"

/* Says how many slots have been stamped, if no record from slot *count on is still needed. */
static bool all_stale(const struct file *file, uint32_t *count)
{
	struct record record;

	/* Under the lock on all of it, the size is still what the re-check saw. */
	for (; !*count || gpulock_slot_bytes(*count).start < file->stat.st_size; ++*count) {
		int ret = gpulock_slot_next(file, count, &record);

		if (ret <= 0)
			return !ret;
		if (is_chargeable(&record) || gpulock_slot_lingers(&record))
			return false;
	}
	return true;
}

static void unlink_bell(const struct directory *dir, const char *key, uint32_t slot)
{
	struct file bell;

	gpulock_file_init(&bell, dir, FILE_SLOT_BELL, key, slot);
	gpulock_file_unlink(&bell);
}

bool gpulock_tidy_lock(struct file *file, const char *key, uint32_t slot, bool every_bell)
{
	uint32_t first = key[0] == KEY_NAMED || every_bell ? 0 : 1;
	uint32_t count = 0;

	if (gpulock_bytes_lock(file->fd, F_WRLCK, WHOLE_FILE) || gpulock_file_recheck(file) ||
	    !all_stale(file, &count))
		return false;
	/* Bells first: once the lock file is gone, they may be a new holder's. */
	for (uint32_t i = first; i < count; i++)
		unlink_bell(file->dir, key, i);
	if (slot >= MAX(count, first))
		unlink_bell(file->dir, key, slot);
	return gpulock_file_unlink(file);
}
