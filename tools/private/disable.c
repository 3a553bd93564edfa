// SPDX-License-Identifier: MIT
/* Making and removing the markers of disabled devices. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lock/mark.h"
#include "private.h"
#include "queue/ticket.h"

static bool is_junk(struct file *marker, const char *key)
{
	return !fstatat(marker->dir->fd, marker->name, &marker->stat, AT_SYMLINK_NOFOLLOW) &&
	       !gpulock_is_disabled(marker->dir, key);
}

int private_disable(const struct directory *dir, const char *key, const char *reason)
{
	char text[sizeof(REASON_PREFIX) + LABEL_SIZE];
	struct file marker;
	int error;

	gpulock_file_init(&marker, dir, FILE_DISABLED, key, 0);
	/* What has the name but is no marker must not keep a device in service. */
	if (is_junk(&marker, key) && !gpulock_file_unlink(&marker))
		unlinkat(dir->fd, marker.name, AT_REMOVEDIR);
	error = gpulock_file_create_private(&marker, O_WRONLY);
	/* Or whoever came first could put back what root has taken out. */
	if (error && !geteuid() && !gpulock_file_open(&marker, S_IFREG, O_WRONLY)) {
		if (marker.stat.st_uid && !fchown(marker.fd, 0, 0) &&
		    !fchmod(marker.fd, PRIVATE_FILE_MODE))
			error = ftruncate(marker.fd, 0) ? error : 0;
		if (error)
			gpulock_file_close(&marker);
	}
	if (error)
		return error;
	/* On a full disk the reason is lost, but the device is disabled all the same. */
	snprintf(text, sizeof(text), REASON_PREFIX "%s\n", reason);
	error = gpulock_file_write(&marker, text, strlen(text), 0);
	fsync(marker.fd);
	fsync(dir->fd);
	gpulock_file_close(&marker);
	return error ? 1 : 0;
}

int private_enable(const struct directory *dir, const char *key, const struct disabling *disabling,
		   const char *title)
{
	int allowed = disabling->uid == gpulock_user_self()
			      ? 1
			      : gpulock_settings_is_admin(dir, geteuid());
	char user[USER_SIZE];
	struct file marker;

	if (allowed < 0)
		return allowed;
	gpulock_user_name(disabling->uid, user);
	if (!allowed)
		return failure(EPERM,
			       "only %s, who disabled it, root or the owner of %s may enable %s",
			       user, dir->path, title);
	gpulock_file_init(&marker, dir, FILE_DISABLED, key, 0);
	if (!gpulock_file_unlink(&marker) && errno != ENOENT)
		return failure_errno("cannot remove %s/%s", dir->path, marker.name);
	return 0;
}

/* Those far back in the queue would not look for themselves. */
void private_wake_waiters(const struct directory *dir)
{
	const struct row *row;
	struct table table;

	gpulock_table_init(&table, dir);
	gpulock_table_scan(&table, O_RDONLY);
	while ((row = gpulock_table_next(&table)))
		if (!row->family)
			gpulock_ticket_nudge(dir, PLACE(row->number, table.seat));
	gpulock_table_free(&table);
}

/* Marks show a holder that is on the way in, and records one that is on the way out. */
int private_is_held(const struct directory *dir, const char *key)
{
	struct roster roster = { .brief = true };
	int ret = gpulock_mark_is_held(dir, gpulock_hash(key));

	if (!ret)
		ret = gpulock_roster_add_holders(&roster, dir, key);
	if (!ret)
		ret = roster.holder_count > 0;
	gpulock_roster_free(&roster);
	return ret;
}
