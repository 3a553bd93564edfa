// SPDX-License-Identifier: MIT
#include "lock/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "lock/bytes.h"

void gpulock_file_init(struct file *file, const struct directory *dir, enum file_kind kind,
		       const char *key, uint32_t number)
{
	file->fd = -1;
	file->dir = dir;
	gpulock_name_format(file->name, kind, key, number);
}

static int failed_to(const struct file *file, const char *action)
{
	return failure_errno("cannot %s %s/%s", action, file->dir->path, file->name);
}

static int unusable(const struct file *file, const char *why)
{
	return failure(EEXIST, "%s/%s %s; remove it", file->dir->path, file->name, why);
}

static int check_type(const struct file *file, mode_t type)
{
	if ((file->stat.st_mode & S_IFMT) != type)
		return unusable(file, type == S_IFREG ? "is not a regular file" : "is not a FIFO");
	/* A hard link would have us write to a file outside the directory. */
	if (file->stat.st_nlink > 1)
		return unusable(file, "has several hard links");
	return file->stat.st_nlink ? 0 : -ENOENT;
}

static int examine(struct file *file, mode_t type)
{
	int ret =
		fstat(file->fd, &file->stat) ? failed_to(file, "examine") : check_type(file, type);

	if (ret)
		gpulock_file_close(file);
	return ret;
}

static int explain_refusal(struct file *file, mode_t type)
{
	int error = errno, ret;

	if (error == ENOENT || error == EAGAIN)
		return -error;
	if (fstatat(file->dir->fd, file->name, &file->stat, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? -ENOENT : failed_to(file, "examine");
	ret = check_type(file, type);
	if (ret)
		return ret;
	errno = error;
	if (error != EACCES)
		return failed_to(file, "open");
	/* Without a default ACL, a new file is private until its creator's fchmod(). */
	if (llabs(gpulock_clock_wall() / SECOND - file->stat.st_ctime) <= 1)
		return -EAGAIN;
	return unusable(file, "is closed to this user");
}

int gpulock_file_open(struct file *file, mode_t type, int access)
{
	/* No O_CREAT: with it, fs.protected_regular refuses another user's file. */
	file->fd = gpulock_fd_open(file->dir->fd, file->name, access | O_NOFOLLOW | O_NONBLOCK, 0);
	return file->fd < 0 ? explain_refusal(file, type) : examine(file, type);
}

static bool make(struct file *file, mode_t type)
{
	if (type == S_IFIFO)
		return !mkfifoat(file->dir->fd, file->name, FILE_MODE);
	file->fd = gpulock_fd_open(file->dir->fd, file->name, O_RDWR | O_CREAT | O_EXCL, FILE_MODE);
	return file->fd >= 0;
}

int gpulock_file_create(struct file *file, mode_t type)
{
	bool made = make(file, type);
	int ret;

	if (!made && errno == ENOENT)
		return failure(ESTALE, "the lock directory %s was removed", file->dir->path);
	if (!made && errno != EEXIST)
		return gpulock_directory_failure(file->dir, "create a file in");
	ret = file->fd >= 0 ? examine(file, type) : gpulock_file_open(file, type, O_RDWR);
	if (!ret && made && (file->stat.st_mode & 07777) != FILE_MODE)
		fchmod(file->fd, FILE_MODE);
	return ret == -ENOENT ? -EAGAIN : ret;
}

int gpulock_file_create_private(struct file *file, int flags)
{
	int ret;

	file->fd = gpulock_fd_open(file->dir->fd, file->name, flags | O_CREAT | O_EXCL,
				   PRIVATE_FILE_MODE);
	if (file->fd < 0)
		return failed_to(file, "create");
	fchmod(file->fd, PRIVATE_FILE_MODE);
	/* We made it, so its type and links need no check. */
	if (!fstat(file->fd, &file->stat))
		return 0;
	ret = failed_to(file, "examine");
	gpulock_file_close(file);
	return ret;
}

int gpulock_file_recheck(struct file *file)
{
	struct stat now;

	if (fstatat(file->dir->fd, file->name, &now, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? -EAGAIN : failed_to(file, "examine");
	if (now.st_dev != file->stat.st_dev || now.st_ino != file->stat.st_ino)
		return -EAGAIN;
	file->stat = now;
	/* A hard link could have been taken away while we first looked. */
	return now.st_nlink == 1 ? 0 : -EAGAIN;
}

bool gpulock_file_may_grow_to(off_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || (rlim_t)size <= limit.rlim_cur;
}

int gpulock_file_write(const struct file *file, const void *data, size_t size, off_t offset)
{
	if (!gpulock_file_may_grow_to(offset + (off_t)size))
		return failure(EFBIG,
			       "cannot write %s/%s under this limit on file sizes (ulimit -f)",
			       file->dir->path, file->name);
	for (size_t done = 0; done < size;) {
		ssize_t length = pwrite(file->fd, (const char *)data + done, size - done,
					offset + (off_t)done);

		if (length <= 0)
			return failed_to(file, "write");
		done += (size_t)length;
	}
	return 0;
}

ssize_t gpulock_file_read(const struct file *file, void *data, size_t size, off_t offset)
{
	ssize_t length = pread(file->fd, data, size, offset);

	if (length < 0)
		return failed_to(file, "read");
	memset((char *)data + length, 0, size - (size_t)length);
	return length;
}

bool gpulock_file_unlink(const struct file *file)
{
	return !unlinkat(file->dir->fd, file->name, 0);
}

void gpulock_file_close(struct file *file)
{
	gpulock_fd_close(&file->fd);
}

void gpulock_file_unlock(struct file *file)
{
	if (file->fd >= 0)
		gpulock_bytes_lock(file->fd, F_UNLCK, WHOLE_FILE);
	gpulock_file_close(file);
}
