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

int private_read_history(const struct directory *dir, uid_t uid, int part,
			 struct history_text *text)
{
	bool own = part < OWN_PARTS;
	struct file file;
	ssize_t size;

	*text = (struct history_text){ 0 };
	if (own ? gpulock_history_open(&file, dir, part ? FILE_HISTORY : FILE_OLD_HISTORY, uid,
				       O_RDONLY)
		: gpulock_history_open_found(&file, dir, uid, part - OWN_PARTS, O_RDONLY))
		return 0;
	/* A file is a line or two over the limit at most, unless it is junk. */
	size = MIN(file.stat.st_size, 2 * (own ? HISTORY_FILE_SIZE : FOUND_FILE_SIZE));
	text->data = malloc((size_t)size + 1);
	if (text->data)
		size = gpulock_file_read(&file, text->data, (size_t)size, file.stat.st_size - size);
	gpulock_file_close(&file);
	text->length = (size_t)MAX(size, 0);
	text->writer = gpulock_user_outside(file.stat.st_uid);
	return text->data ? 0 : failure_memory();
}

static int settle(void *dir, const char *name)
{
	enum file_kind kind;
	char key[KEY_SIZE];
	uint32_t number;

	if (gpulock_name_parse(name, &kind, key, &number) && kind == FILE_LOCK)
		gpulock_roster_visit(dir, key);
	return 0;
}

int private_settle_history(struct directory *dir)
{
	return gpulock_directory_list(dir, settle, dir);
}
