// SPDX-License-Identifier: MIT
#include "lock/guard.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "lock/slot.h"
#include "lock/tidy.h"

/* Others lock a guard's slot, or the whole file, only for a moment. */
#define TRIES 200
#define PAUSE_MS 5

static int write_guard(const struct file *file, const char *key, uint32_t slot)
{
	struct disabling disabling;
	struct record guard;
	char text[RECORD_SIZE];

	if (!gpulock_disabling_read(file->dir, key, &disabling))
		return 0;
	gpulock_record_self(&guard, disabling.reason);
	guard.process = (struct process){ .pid = 1, .pid_ns = guard.process.pid_ns };
	guard.keeper = 1;
	guard.uid = disabling.uid;
	guard.guard = true;
	guard.path.steps[0].slot = slot;
	snprintf(guard.command, COMMAND_SIZE, "disabled");
	/* Not on the first line, where a script looks for a process to signal. */
	gpulock_record_format(&guard, text);
	if (gpulock_file_write(file, text, sizeof(text), gpulock_slot_span(slot).start) ||
	    fsync(file->fd))
		return failure_errno("cannot write %s/%s", file->dir->path, file->name);
	return 0;
}

static int set(struct file *file, const char *key)
{
	int ret = gpulock_file_create(file, S_IFREG);
	struct record record;

	if (ret)
		return ret;
	/* A longer file would no longer say that the script holds it. */
	if (file->stat.st_size <= BARE_SIZE && gpulock_slot_read(file, 0, &record) > 0 &&
	    gpulock_slot_lingers(file, &record))
		return failure(EBUSY, "a script holds it");
	/* The first slot is left for a forced lock. */
	for (uint32_t slot = 1; slot < MAX_HOLDERS; slot++) {
		ret = gpulock_bytes_lock(file->fd, F_WRLCK, gpulock_slot_span(slot));
		if (ret == -EAGAIN)
			continue;
		if (ret || (ret = gpulock_file_recheck(file)) ||
		    (ret = gpulock_slot_read(file, slot, &record)) < 0)
			return ret;
		if (!ret || record.guard || !gpulock_slot_lingers(file, &record))
			return write_guard(file, key, slot);
	}
	return -EAGAIN;
}

static int clear(struct file *file, const char *key)
{
	int ret = gpulock_file_open(file, S_IFREG, O_RDWR);
	struct record record;

	if (ret)
		return ret == -ENOENT || ret == -EEXIST ? 0 : ret;
	for (uint32_t slot = 0; (ret = gpulock_slot_next(file, &slot, &record)) > 0; slot++) {
		if (!record.guard)
			continue;
		ret = gpulock_bytes_lock(file->fd, F_WRLCK, gpulock_slot_span(slot));
		if (!ret)
			ret = gpulock_slot_read(file, slot, &record);
		if (ret > 0 && !gpulock_slot_lingers(file, &record))
			ret = gpulock_slot_blank(file, slot);
		if (ret < 0)
			break;
	}
	if (!ret)
		gpulock_tidy_lock(file, key, 0, 0);
	return ret;
}

static int persist(int (*step)(struct file *file, const char *key), const struct directory *dir,
		   const char *key)
{
	struct file file;

	gpulock_file_init(&file, dir, FILE_LOCK, key, 0);
	for (int tries = 0; tries < TRIES; tries++) {
		int ret = step(&file, key);

		gpulock_file_unlock(&file);
		if (ret != -EAGAIN)
			return ret;
		poll(NULL, 0, PAUSE_MS);
	}
	return failure(EBUSY, "another process keeps %s/%s locked", dir->path, file.name);
}

int gpulock_guard_set(const struct directory *dir, const char *key)
{
	return persist(set, dir, key);
}

int gpulock_guard_clear(const struct directory *dir, const char *key)
{
	return persist(clear, dir, key);
}
