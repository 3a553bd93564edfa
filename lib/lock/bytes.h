/* SPDX-License-Identifier: MIT */
/*
 * fcntl locks that belong to an open file, not to a process. Unlike the classic kind they exclude
 * threads, and survive the closing of some other descriptor of the file. Nothing here waits.
 */
#ifndef GPULOCK_LOCK_BYTES_H
#define GPULOCK_LOCK_BYTES_H

#include <fcntl.h>
#include <stdint.h>

/* The bytes from `start` up to, but not including, `end`. */
struct byte_range {
	int64_t start, end;
};

#define WHOLE_FILE ((struct byte_range){ 0, INT64_MAX })

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. -EAGAIN if another's lock is in the way. */
int gpulock_bytes_lock(int fd, short type, struct byte_range bytes);

/*
 * Finds some lock of another open file within `bytes`, and cuts it to fit. Which one is up to the
 * kernel. Returns 1, 0 if there is none, or an error. `found` may be NULL.
 */
int gpulock_bytes_find(int fd, struct byte_range bytes, struct byte_range *found);

#endif
