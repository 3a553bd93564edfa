/* SPDX-License-Identifier: MIT */
/* Files in a directory that everyone may write to, where any name may be a link or junk. */
#ifndef GPULOCK_LOCK_FILE_H
#define GPULOCK_LOCK_FILE_H

#include <errno.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "format/names.h"
#include "lock/directory.h"

struct file {
	int fd;
	const struct directory *dir;
	char name[FILE_NAME_SIZE];
	struct stat stat; /* as of opening, or of the last re-check */
};

/* Names a file, which is not yet open. */
void gpulock_file_init(struct file *file, const struct directory *dir, enum file_kind kind,
		       const char *key, uint32_t number);

/*
 * Opens a file that exists, if it is of `type` (S_IFREG or S_IFIFO) and has one link.
 * -ENOENT if it is missing; -EEXIST if the name holds something that we cannot use; -EAGAIN if it
 * may be usable in a moment.
 */
int gpulock_file_open(struct file *file, mode_t type, int access);

static inline bool is_out_of_space(int result)
{
	return result == -ENOSPC || result == -EDQUOT || result == -EFBIG;
}

/* Is that one of the three results that mean there is no file to read? */
static inline bool file_is_absent(int result)
{
	return result == -ENOENT || result == -EEXIST || result == -EAGAIN;
}

/*
 * Creates the file exclusively, or else opens it, for reading and writing. As above, except that
 * a file that vanished meanwhile gives -EAGAIN, and a directory that did gives -ESTALE.
 */
int gpulock_file_create(struct file *file, mode_t type);

/* Creates a file that only the caller may write to, and that must not exist. */
int gpulock_file_create_private(struct file *file, int flags);

/* -EAGAIN unless the name still leads to the file that is open. */
int gpulock_file_recheck(struct file *file);

/* A write that ended beyond `ulimit -f` would kill the caller with SIGXFSZ. */
bool gpulock_file_may_grow_to(off_t size);

/* Writes all of `data`, or with -EFBIG none. */
int gpulock_file_write(const struct file *file, const void *data, size_t size, off_t offset);
/* Returns the length read, and fills the rest of `data` with NULs. */
ssize_t gpulock_file_read(const struct file *file, void *data, size_t size, off_t offset);

/* False if it may not be removed, as another user's file may not. Nothing depends on it. */
bool gpulock_file_unlink(const struct file *file);
void gpulock_file_close(struct file *file);
/* Unlocks and closes. Closing alone would not do while a child about to exec has a copy. */
void gpulock_file_unlock(struct file *file);

#endif
