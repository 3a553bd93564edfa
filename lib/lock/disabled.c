// SPDX-License-Identifier: MIT
#include "lock/disabled.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/user.h"

/* A link would put another user's name to it. */
static bool exists(struct file *marker, const struct directory *dir, const char *key)
{
	gpulock_file_init(marker, dir, FILE_DISABLED, key, 0);
	return key[0] != KEY_NAMED &&
	       !fstatat(dir->fd, marker->name, &marker->stat, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(marker->stat.st_mode) && marker->stat.st_nlink == 1;
}

bool gpulock_is_disabled(const struct directory *dir, const char *key)
{
	struct file marker;

	return exists(&marker, dir, key);
}

bool gpulock_disabling_read(const struct directory *dir, const char *key,
			    struct disabling *disabling)
{
	char text[4 * LABEL_SIZE] = "", *reason;
	struct file marker;

	*disabling = (struct disabling){ 0 };
	if (!exists(&marker, dir, key))
		return false;
	disabling->since = MIN(MAX(marker.stat.st_mtime, 1), NEVER / SECOND);
	disabling->uid = gpulock_user_outside(marker.stat.st_uid);
	if (!gpulock_file_open(&marker, S_IFREG, O_RDONLY))
		gpulock_file_read(&marker, text, sizeof(text) - 1, 0);
	gpulock_file_close(&marker);
	reason = (char *)gpulock_text_field(text, REASON_PREFIX);
	if (reason)
		gpulock_text_clean(disabling->reason, LABEL_SIZE,
				   gpulock_text_trim(strsep(&reason, "\n")));
	return true;
}
