// SPDX-License-Identifier: MIT
/*
 * Byte-range locks on a caller's file. The kernel sees one owner per open file description, so
 * each range opens the file afresh: that is what excludes threads that share a descriptor.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/owned.h"
#include "gpulock.h"

#define DEFAULT_BLOCK_SIZE 4096
#define FIRST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE (10 * MILLISECOND)
#define BYTES "bytes %" PRIu64 " to %" PRIu64

struct gpulock_range {
	struct owned owned;
	int fd;
	short type; /* F_RDLCK or F_WRLCK */
	uint64_t first, last;
	dev_t device;
	ino_t inode;
};

static struct owned *held;

static int widen(struct gpulock_range *range, uint64_t offset, uint64_t size, uint64_t block)
{
	const uint64_t limit = INT64_MAX;

	if (!size)
		return failure(EINVAL, "cannot lock a range of no bytes");
	if (offset > limit || size - 1 > limit - offset ||
	    block - 1 > limit - (offset + size - 1) / block * block)
		return failure(EOVERFLOW,
			       "%" PRIu64 " bytes at %" PRIu64 ", in blocks of %" PRIu64
			       ", end past the largest file offset",
			       size, offset, block);
	range->first = offset / block * block;
	range->last = (offset + size - 1) / block * block + (block - 1);
	return 0;
}

static int reopen(struct gpulock_range *range, int fd)
{
	const bool writing = range->type == F_WRLCK;
	const int mode = writing ? O_WRONLY : O_RDONLY;
	const int flags = fcntl(fd, F_GETFL);
	char path[48];
	struct stat st;

	if (flags < 0 || fstat(fd, &st))
		return failure_errno("cannot lock a range of descriptor %d", fd);
	if (!S_ISREG(st.st_mode) && !S_ISBLK(st.st_mode))
		return failure(EINVAL, "descriptor %d is not a regular file or a block device", fd);
	if ((flags & O_PATH) || ((flags & O_ACCMODE) != O_RDWR && (flags & O_ACCMODE) != mode))
		return failure(EBADF, "descriptor %d must be open for %s to take this lock", fd,
			       writing ? "writing" : "reading");
	range->device = st.st_dev;
	range->inode = st.st_ino;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	range->fd = gpulock_fd_open(AT_FDCWD, path, mode | O_NONBLOCK, 0);
	if (range->fd < 0)
		return failure_errno("a range lock must open the file again, through %s", path);
	return 0;
}

/* -EBUSY, with no message, if another lock is in the way. */
static int apply(const struct gpulock_range *range, int command, short type)
{
	struct flock lock = {
		.l_type = type,
		.l_whence = SEEK_SET,
		.l_start = (off_t)range->first,
		/* Zero means "to the end", a length that off_t may not hold. */
		.l_len = range->last == INT64_MAX ? 0 : (off_t)(range->last - range->first + 1),
	};

	while (fcntl(range->fd, command, &lock)) {
		if (errno == EAGAIN || errno == EACCES)
			return -EBUSY;
		if (errno != EINTR)
			return failure_errno("cannot %s " BYTES,
					     type == F_UNLCK ? "unlock" : "lock", range->first,
					     range->last);
	}
	return 0;
}

static bool conflict(const struct gpulock_range *a, const struct gpulock_range *b)
{
	return a->device == b->device && a->inode == b->inode && a->first <= b->last &&
	       b->first <= a->last && (a->type == F_WRLCK || b->type == F_WRLCK);
}

static bool blocks_itself(const struct gpulock_range *range)
{
	const struct owned *other;

	gpulock_global_lock();
	for (other = held; other; other = other->next)
		if (gpulock_owned_by_thread(other) &&
		    conflict(range, (const struct gpulock_range *)other))
			break;
	gpulock_global_unlock();
	return other;
}

/* Only a signal could limit F_OFD_SETLKW, and the caller's signals are not ours to use. */
static int retry_until(const struct gpulock_range *range, int64_t deadline)
{
	int64_t pause = FIRST_PAUSE, now;
	int error = -EBUSY;

	while (error == -EBUSY && (now = gpulock_clock_now()) < deadline) {
		struct timespec left = gpulock_clock_until(MIN(now + pause, deadline));

		nanosleep(&left, NULL);
		pause = MIN(2 * pause, LONGEST_PAUSE);
		error = apply(range, F_OFD_SETLK, range->type);
	}
	if (error == -EBUSY)
		return failure(ETIMEDOUT, "timed out waiting for " BYTES, range->first,
			       range->last);
	return error;
}

static int take(const struct gpulock_range *range, int64_t timeout_ms)
{
	const int64_t deadline = gpulock_clock_deadline(timeout_ms);
	int error = apply(range, F_OFD_SETLK, range->type);

	if (error != -EBUSY)
		return error;
	if (!timeout_ms)
		return failure(EBUSY, "another lock overlaps " BYTES, range->first, range->last);
	if (deadline != NEVER)
		return retry_until(range, deadline);
	if (blocks_itself(range))
		return failure(EDEADLK,
			       "this thread already holds some of " BYTES "; unlock it first",
			       range->first, range->last);
	return apply(range, F_OFD_SETLKW, range->type);
}

int gpulock_range_lock(int fd, enum gpulock_access access, uint64_t offset, uint64_t size,
		       uint64_t block_size, int64_t timeout_ms, struct gpulock_range **range)
{
	DEFER_CANCELLATION;
	struct gpulock_range *taken;
	int error;

	if (!range)
		return failure_null();
	*range = NULL;
	if (access != GPULOCK_READ && access != GPULOCK_WRITE)
		return failure(EINVAL, "access must be GPULOCK_READ or GPULOCK_WRITE, not %d",
			       access);
	taken = malloc(sizeof(*taken));
	if (!taken)
		return failure_memory();
	*taken = (struct gpulock_range){ .fd = -1,
					 .type = access == GPULOCK_WRITE ? F_WRLCK : F_RDLCK,
					 .owned.epoch = gpulock_fd_epoch() };

	error = widen(taken, offset, size, block_size ? block_size : DEFAULT_BLOCK_SIZE);
	if (!error)
		error = reopen(taken, fd);
	if (!error)
		error = take(taken, timeout_ms);
	if (error) {
		gpulock_fd_close(&taken->fd);
		free(taken);
	} else {
		gpulock_owned_add(&held, &taken->owned, true);
		*range = taken;
	}
	return error;
}

int gpulock_range_unlock(struct gpulock_range *range)
{
	DEFER_CANCELLATION;
	int error = 0;

	if (!range)
		return 0;
	gpulock_owned_remove(&range->owned);
	/* A forked child has closed the descriptor, and may have reused its number. */
	if (gpulock_owned_by_process(&range->owned)) {
		/* Closing is not enough while a child of posix_spawn() has yet to exec. */
		error = apply(range, F_OFD_SETLK, F_UNLCK);
		gpulock_fd_close(&range->fd);
	}
	free(range);
	return error;
}
