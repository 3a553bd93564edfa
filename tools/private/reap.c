// SPDX-License-Identifier: MIT
/* Clearing out what dead processes left. No lock depends on it. */

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lock/mark.h"
#include "lock/tidy.h"
#include "private.h"
#include "queue/roster.h"
#include "queue/ticket.h"

struct sweep {
	struct directory dir;
	void (*report)(void *data, const char *name);
	void *data;
};

/* A bell is removed under its lock file's lock, so that file is made if it is missing. */
static int sweep_lock(const struct sweep *sweep, const char *key, uint32_t slot)
{
	struct file file;
	int ret;

	/* Each holder's bell leads here, so do not count them all. */
	ret = gpulock_mark_is_held(&sweep->dir, gpulock_hash(key));
	if (ret)
		return MIN(ret, 0);
	gpulock_roster_visit(&sweep->dir, key);
	gpulock_file_init(&file, &sweep->dir, FILE_LOCK, key, 0);
	ret = gpulock_file_create(&file, S_IFREG);
	if (!ret)
		ret = gpulock_tidy_lock(&file, key, slot, true);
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
	if (kind == FILE_SPARE) {
		unlinkat(sweep->dir.fd, name, 0);
		return 0;
	}
	gpulock_name_format(principal, key[0] ? FILE_LOCK : FILE_TICKET, key, number);
	existed = exists(sweep, principal);
	ret = key[0] ? sweep_lock(sweep, key, number)
		     : gpulock_ticket_clear_seat(&sweep->dir, number, NULL);
	if (ret > 0 && existed)
		sweep->report(sweep->data, principal);
	return ret >= 0 || ret == -EAGAIN || ret == -EEXIST ? 0 : ret;
}

/* A row goes once its seat can be locked, which shows that nobody sits there. */
static int sweep_table(const struct directory *dir)
{
	struct table table;

	gpulock_table_init(&table, dir);
	gpulock_table_scan(&table, O_RDWR);
	while (gpulock_table_next(&table))
		gpulock_ticket_clear_seat(dir, table.seat, &table);
	gpulock_table_free(&table);
	return table.error;
}

int private_reap(void (*report)(void *data, const char *name), void *data)
{
	struct sweep sweep = { .report = report, .data = data };
	int ret = gpulock_directory_open(&sweep.dir, false);

	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = gpulock_directory_list(&sweep.dir, sweep_entry, &sweep);
	if (!ret)
		ret = sweep_table(&sweep.dir);
	gpulock_directory_close(&sweep.dir);
	return ret;
}
