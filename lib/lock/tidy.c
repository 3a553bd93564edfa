// SPDX-License-Identifier: MIT
#include "lock/tidy.h"

#include <errno.h>
#include <stdio.h>

#include "lock/mark.h"
#include "lock/stamp.h"
#include "lock/ticket.h"

static bool all_stale(const struct file *file)
{
	struct record record;
	int ret;

	for (uint32_t slot = 0; (ret = gpulock_stamp_next(file, &slot, &record)) > 0; slot++)
		if (gpulock_stamp_lingers(&record))
			return false;
	return !ret;
}

static void unlink_bell(const struct directory *dir, const char *key, uint32_t slot)
{
	struct file bell;

	gpulock_file_init(&bell, dir, FILE_SLOT_BELL, key, slot);
	gpulock_file_unlink(&bell);
}

/* Every slot that was ever stamped lies within the file, and may have left a bell. */
static void unlink_bells(const struct file *file, const char *key, uint32_t slot)
{
	struct stat st;

	unlink_bell(file->dir, key, slot);
	if (fstat(file->fd, &st))
		return;
	for (uint32_t i = 0; i < MAX_HOLDERS && gpulock_stamp_span(i).start < st.st_size; i++)
		if (i != slot)
			unlink_bell(file->dir, key, i);
}

bool gpulock_tidy_lock(const struct file *file, const char *key, uint32_t slot)
{
	bool removed = false;

	if (gpulock_bytes_lock(file->fd, F_WRLCK, SPAN_ALL))
		return false;
	if (!gpulock_file_recheck(file) && all_stale(file)) {
		/* Bells first: once the lock file is gone, they may be a new holder's. */
		unlink_bells(file, key, slot);
		removed = gpulock_file_unlink(file);
	}
	gpulock_bytes_lock(file->fd, F_UNLCK, SPAN_ALL);
	return removed;
}

struct sweep {
	struct directory dir;
	void (*report)(void *data, const char *name);
	void *data;
};

/* A bell is removed under its lock file's lock, so that file is made if it is missing. */
static int sweep_lock(const struct sweep *sweep, const char *key, uint32_t slot)
{
	struct scope scope = { 0 };
	struct load load;
	struct file file;
	int ret;

	snprintf(scope.key, sizeof(scope.key), "%s", key);
	ret = gpulock_mark_survey(&sweep->dir, &scope, &load);
	if (ret || load.holders)
		return ret;
	gpulock_file_init(&file, &sweep->dir, FILE_LOCK, key, 0);
	ret = gpulock_file_create(&file, S_IFREG);
	if (!ret)
		ret = gpulock_tidy_lock(&file, key, slot);
	gpulock_file_close(&file);
	return ret;
}

static int sweep_seat(const struct sweep *sweep, uint32_t seat)
{
	struct file file;
	int ret = gpulock_ticket_lock_seat(&file, &sweep->dir, seat);

	return ret ? ret : gpulock_ticket_vacate_seat(&file, seat);
}

static int sweep_entry(void *data, const char *name)
{
	const struct sweep *sweep = data;
	enum file_kind kind;
	char key[KEY_SIZE];
	uint32_t number;
	struct stat st;
	int ret;

	/* An earlier entry may have taken this one with it. */
	if (!gpulock_name_parse(name, &kind, key, &number) ||
	    fstatat(sweep->dir.fd, name, &st, AT_SYMLINK_NOFOLLOW))
		return 0;
	ret = key[0] ? sweep_lock(sweep, key, number) : sweep_seat(sweep, number);
	if (ret > 0 && fstatat(sweep->dir.fd, name, &st, AT_SYMLINK_NOFOLLOW))
		sweep->report(sweep->data, name);
	return ret >= 0 || ret == -EAGAIN || ret == -EEXIST ? 0 : ret;
}

int gpulock_tidy_directory(void (*report)(void *data, const char *name), void *data)
{
	struct sweep sweep = { .report = report, .data = data };
	int ret = gpulock_directory_open(&sweep.dir, false);

	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = gpulock_directory_list(&sweep.dir, sweep_entry, &sweep);
	gpulock_directory_close(&sweep.dir);
	return ret;
}
