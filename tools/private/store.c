// SPDX-License-Identifier: MIT
/* What only the command does with the policy and the history. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "private.h"
#include "store/history.h"

/* Readers see the old text or the new, and it is on the disk before it has the name. */
static int replace(const struct file *file, const char *text)
{
	struct file draft = *file;
	int ret;

	snprintf(draft.name, sizeof(draft.name), "draft.%016" PRIx64, gpulock_random());
	ret = gpulock_file_create_private(&draft, O_WRONLY);
	if (ret)
		return ret;
	ret = gpulock_file_write(&draft, text, strlen(text), 0);
	if (!ret &&
	    (fsync(draft.fd) || renameat(file->dir->fd, draft.name, file->dir->fd, file->name)))
		ret = failure_errno("cannot write %s/%s", file->dir->path, file->name);
	if (ret)
		gpulock_file_unlink(&draft);
	gpulock_file_close(&draft);
	return ret;
}

int private_write_policy(const struct directory *dir, struct policy policy)
{
	int is_admin = gpulock_settings_is_admin(dir, geteuid());
	char text[POLICY_SIZE];
	struct file file;
	int ret;

	if (is_admin < 0)
		return is_admin;
	if (!is_admin)
		return failure(EPERM, "only root and the owner of %s may set its policy",
			       dir->path);
	gpulock_policy_format(policy, text);
	gpulock_file_init(&file, dir, FILE_POLICY, NULL, 0);
	ret = replace(&file, text);
	/* The draft is lost if the directory is emptied meanwhile. */
	return ret == -ENOENT ? replace(&file, text) : ret;
}

int private_read_history(const struct directory *dir, uid_t uid, bool old, char **text,
			 size_t *length)
{
	struct file file;
	ssize_t size;

	*text = NULL;
	*length = 0;
	if (gpulock_history_open(&file, dir, old ? FILE_OLD_HISTORY : FILE_HISTORY, uid, O_RDONLY))
		return 0;
	/* A file is a line or two over the limit at most, unless it is junk. */
	size = MIN(file.stat.st_size, 2 * HISTORY_FILE_SIZE);
	*text = malloc((size_t)size + 1);
	if (*text)
		size = gpulock_file_read(&file, *text, (size_t)size, file.stat.st_size - size);
	gpulock_file_close(&file);
	*length = (size_t)MAX(size, 0);
	return *text ? 0 : failure_memory();
}
