// SPDX-License-Identifier: MIT
#include "cancel/locks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DELETED " (deleted)"

/* A line of fdinfo reads "lock:	1: OFDLCK ADVISORY  WRITE -1 00:1a:1234 16 1039". */
bool fdinfo_next_lock(const char **info, int64_t *start)
{
	while (*info && (*info = gpulock_text_field(*info, "lock:"))) {
		char line[256], word[24];
		const char *at = word;
		uint64_t number;

		snprintf(line, sizeof(line), "%.*s", (int)strcspn(*info, "\n"), *info);
		if (sscanf(line, "%*s OFDLCK %*s WRITE %*s %*s %23s", word) == 1 &&
		    gpulock_text_number(&at, 10, INT64_MAX, &number) && !*at) {
			*start = (int64_t)number;
			return true;
		}
	}
	return false;
}

static bool are_same_file(int at, const char *path, int other_at, const char *other_path)
{
	struct stat one, other;

	return !fstatat(at, path, &one, 0) && !fstatat(other_at, other_path, &other, 0) &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/* Is `link`, in a process's folder, a lock file or ticket of the directory? Notes which. */
static bool identify_file(const struct directory *dir, int folder, const char *link,
			  struct file_lock *lock)
{
	/* A container has the directory at a path of its own, below its own root. */
	char path[sizeof("root") + PATH_MAX] = "root", *name, *suffix;

	if (readlinkat(folder, link, path + strlen("root"), PATH_MAX) <= 0 ||
	    !(name = strrchr(path, '/')))
		return false;
	*name++ = '\0';
	suffix = strstr(name, DELETED);
	lock->is_deleted = suffix;
	if (suffix)
		*suffix = '\0';
	if (!gpulock_name_parse(name, &lock->kind, lock->key, &lock->seat) ||
	    (lock->kind != FILE_LOCK && lock->kind != FILE_TICKET))
		return false;
	return suffix ? are_same_file(folder, path, dir->fd, ".")
		      : are_same_file(folder, link, dir->fd, name);
}

static bool read_record(int folder, const char *link, int64_t start, struct record *record)
{
	int fd = openat(folder, link, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	char text[RECORD_SIZE];
	bool found = fd >= 0 && start >= HEADER_SIZE &&
		     pread(fd, text, sizeof(text), start) == sizeof(text) &&
		     gpulock_record_parse(text, record);

	if (fd >= 0)
		close(fd);
	return found;
}

static int add_descriptor(const struct directory *dir, int folder, int fd, struct file_lock *lock,
			  struct file_locks *list)
{
	char link[32], text[4096];
	const char *info = text, *flags;
	int64_t start;

	snprintf(link, sizeof(link), "fd/%d", fd);
	if (!identify_file(dir, folder, link, lock) ||
	    gpulock_read_path(folder, text, sizeof(text), "fdinfo/%d", fd) <= 0)
		return 0;
	flags = gpulock_text_field(text, "flags:");
	lock->is_inherited = flags && !(strtoul(flags, NULL, 8) & O_CLOEXEC);
	while (fdinfo_next_lock(&info, &start))
		if (lock->kind == FILE_TICKET ? !start
					      : read_record(folder, link, start, &lock->record))
			return array_append(list->locks, list->count, *lock);
	return 0;
}

static int add_process(const struct directory *dir, pid_t pid, struct file_locks *list)
{
	struct file_lock lock = { 0 };
	struct listing descriptors;
	struct stat owner;
	int folder, error = 0;

	if (relative_identify(&lock.process, pid) || (folder = relative_open(&lock.process)) < 0)
		return 0;
	if (!fstat(folder, &owner) && !gpulock_listing_open(&descriptors, folder, "fd")) {
		lock.uid = gpulock_user_outside(owner.st_uid);
		while (!error && gpulock_listing_next(&descriptors))
			error = add_descriptor(dir, folder, descriptors.number, &lock, list);
		gpulock_listing_close(&descriptors);
	}
	close(folder);
	return error;
}

int file_locks_find(const struct directory *dir, struct file_locks *list)
{
	pid_t self = self_in_proc();
	struct listing proc;
	int error = gpulock_listing_open(&proc, AT_FDCWD, "/proc");

	if (error)
		return failure(-error, "cannot read /proc: %s", strerror(-error));
	while (!error && gpulock_listing_next(&proc))
		if (proc.number != self)
			error = add_process(dir, proc.number, list);
	gpulock_listing_close(&proc);
	return error;
}
