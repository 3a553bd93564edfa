// SPDX-License-Identifier: MIT
#include "lock/bytes.h"

#include "base/error.h"

static struct flock describe(short type, struct span span)
{
	return (struct flock){ .l_type = type,
			       .l_start = span.start,
			       .l_len = span.end - span.start };
}

static int refused(void)
{
	return failure_errno("fcntl locks fail in the lock directory (GPULOCK_DIR)");
}

int gpulock_bytes_lock(int fd, short type, struct span span)
{
	struct flock lock = describe(type, span);

	if (!fcntl(fd, F_OFD_SETLK, &lock))
		return 0;
	return errno == EAGAIN || errno == EACCES ? -EAGAIN : refused();
}

int gpulock_bytes_find(int fd, struct span span, struct span *found)
{
	struct flock lock = describe(F_WRLCK, span);

	if (span.start >= span.end)
		return 0;
	if (fcntl(fd, F_OFD_GETLK, &lock))
		return refused();
	if (lock.l_type == F_UNLCK)
		return 0;
	if (found) {
		/* A length of 0 reaches the end of the file. */
		found->start = MAX(lock.l_start, span.start);
		found->end = lock.l_len && lock.l_len < span.end - lock.l_start
				     ? lock.l_start + lock.l_len
				     : span.end;
	}
	return 1;
}
