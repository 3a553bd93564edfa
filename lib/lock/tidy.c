// SPDX-License-Identifier: MIT
#include "lock/tidy.h"

#include <errno.h>
#include <stdio.h>

#include "lock/mark.h"
#include "lock/slot.h"
#include "queue/ticket.h"

/* Says how many slots have been stamped, if every record from slot *count on is stale. */
static bool all_stale(const struct file *file, uint32_t *count)
{
	struct record record;

	/* Under the lock on all of it, the size is still what the re-check saw. */
	for (; !*count || gpulock_slot_span(*count).start < file->stat.st_size; ++*count) {
		int ret = gpulock_slot_next(file, count, &record);

		if (ret <= 0)
			return !ret;
		if (gpulock_slot_lingers(&record))
			return false;
	}
	return true;
}

static void unlink_bell(const struct directory *dir, const char *key, uint32_t slot)
{
	struct file bell;

	gpulock_file_init(&bell, dir, FILE_SLOT_BELL, key, slot);
	gpulock_file_unlink(&bell);
}

bool gpulock_tidy_lock(struct file *file, const char *key, uint32_t slot, unsigned int how)
{
	/* Devices are few, so each keeps its first bell: making one costs a third of a lock. */
	uint32_t first = key[0] == KEY_NAMED || how & TIDY_EVERY_BELL ? 0 : 1;
	uint32_t count = how & TIDY_OWN_FIRST_RECORD ? 1 : 0;

	if (gpulock_bytes_lock(file->fd, F_WRLCK, SPAN_ALL) || gpulock_file_recheck(file) ||
	    !all_stale(file, &count))
		return false;
	/* Bells first: once the lock file is gone, they may be a new holder's. */
	for (uint32_t i = first; i < count; i++)
		unlink_bell(file->dir, key, i);
	if (slot >= MAX(count, first))
		unlink_bell(file->dir, key, slot);
	return gpulock_file_unlink(file);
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
	struct occupancy occupancy;
	struct file file;
	int ret;

	snprintf(scope.key, sizeof(scope.key), "%s", key);
	ret = gpulock_mark_read_holders(&sweep->dir, &scope, &occupancy);
	if (ret || occupancy.holders)
		return ret;
	gpulock_file_init(&file, &sweep->dir, FILE_LOCK, key, 0);
	ret = gpulock_file_create(&file, S_IFREG);
	if (!ret)
		ret = gpulock_tidy_lock(&file, key, slot, TIDY_EVERY_BELL);
	gpulock_file_unlock(&file);
	return ret;
}

static bool exists(const struct sweep *sweep, const char *name)
{
	struct stat st;

	return !fstatat(sweep->dir.fd, name, &st, AT_SYMLINK_NOFOLLOW);
}

static int sweep_entry(void *data, const char *name)
{
	const struct sweep *sweep = data;
	char key[KEY_SIZE], principal[FILE_NAME_SIZE];
	enum file_kind kind;
	uint32_t number;
	bool existed;
	int ret;

	/* An earlier entry may have taken this one with it. */
	if (!gpulock_name_parse(name, &kind, key, &number) || !exists(sweep, name))
		return 0;
	gpulock_name_format(principal, key[0] ? FILE_LOCK : FILE_TICKET, key, number);
	existed = exists(sweep, principal);
	ret = key[0] ? sweep_lock(sweep, key, number)
		     : gpulock_ticket_clear_seat(&sweep->dir, number);
	if (ret > 0 && existed)
		sweep->report(sweep->data, principal);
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
