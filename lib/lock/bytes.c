// SPDX-License-Identifier: MIT
#include "lock/bytes.h"

#include "base/error.h"

static struct flock describe(short type, struct byte_range bytes)
{
	return (struct flock){ .l_type = type,
			       .l_start = bytes.start,
			       .l_len = bytes.end - bytes.start };
}

static int refused(void)
{
	return failure_errno("fcntl locks fail in the lock directory (GPULOCK_DIR)");
}

int gpulock_bytes_lock(int fd, short type, struct byte_range bytes)
{
	struct flock lock = describe(type, bytes);

	if (!fcntl(fd, F_OFD_SETLK, &lock))
		return 0;
	return errno == EAGAIN || errno == EACCES ? -EAGAIN : refused();
}

int gpulock_bytes_find(int fd, struct byte_range bytes, struct byte_range *found)
{
	struct flock lock = describe(F_WRLCK, bytes);

	if (bytes.start >= bytes.end)
		return 0;
	if (fcntl(fd, F_OFD_GETLK, &lock))
		return refused();
	if (lock.l_type == F_UNLCK)
		return 0;
	if (found) {
		/* A length of 0 reaches the end of the file. */
		found->start = MAX(lock.l_start, bytes.start);
		found->end = lock.l_len && lock.l_len < bytes.end - lock.l_start
				     ? lock.l_start + lock.l_len
				     : bytes.end;
	}
	return 1;
}
