// SPDX-License-Identifier: MIT
#include "lock/spare.h"

#include <fcntl.h>

#include "lock/slot.h"

bool gpulock_spare_keep(const struct file *file, const char *key)
{
	struct file spare;

	/* Names, unlike devices, are without number. Only a file of one record is worth keeping. */
	if (key[0] == KEY_NAMED || file->stat.st_size != gpulock_slot_span(0).end)
		return false;
	gpulock_file_init(&spare, file->dir, FILE_SPARE, key, file->stat.st_uid);
	return !gpulock_rename_exclusively(file->dir->fd, file->name, spare.name);
}

bool gpulock_spare_use(struct file *file, const char *key, uid_t uid)
{
	struct file spare;

	gpulock_file_init(&spare, file->dir, FILE_SPARE, key, uid);
	/* Opened first, so that junk never gets a lock file's name. O_NOATIME saves a write. */
	if (key[0] == KEY_NAMED || gpulock_file_open(&spare, S_IFREG, O_RDWR | O_NOATIME))
		return false;
	if ((spare.stat.st_mode & 07777) != FILE_MODE ||
	    gpulock_rename_exclusively(file->dir->fd, spare.name, file->name)) {
		gpulock_file_close(&spare);
		return false;
	}
	file->fd = spare.fd;
	file->stat = spare.stat;
	return true;
}
