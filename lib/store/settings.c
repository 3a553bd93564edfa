// SPDX-License-Identifier: MIT
#include "store/settings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"

int gpulock_settings_is_admin(const struct directory *dir, uid_t uid)
{
	struct stat st;

	if (uid && fstat(dir->fd, &st))
		return gpulock_directory_failure(dir, "examine");
	return !uid || st.st_uid == uid;
}

int gpulock_settings_read_policy(const struct directory *dir, struct policy *policy)
{
	char text[POLICY_SIZE] = "";
	struct file file;
	ssize_t ret;

	*policy = (struct policy){ 0 };
	gpulock_file_init(&file, dir, FILE_POLICY, NULL, 0);
	ret = gpulock_file_open_rare(&file, S_IFREG, O_RDONLY);
	if (!ret)
		ret = gpulock_file_read(&file, text, sizeof(text) - 1, 0);
	gpulock_file_close(&file);
	if (ret >= 0)
		ret = gpulock_settings_is_admin(dir, file.stat.st_uid);
	if (ret < 0)
		return ret == -ENOENT ? 0 : (int)ret;
	if (!ret)
		return failure(EPERM, "%s/%s belongs neither to root nor to the directory's owner",
			       dir->path, file.name);
	if (file.stat.st_mode & (S_IWGRP | S_IWOTH))
		return failure(EPERM, "anyone may change %s/%s", dir->path, file.name);
	if (!gpulock_policy_parse(text, policy))
		return failure(EINVAL, "%s/%s is not a policy that this release knows", dir->path,
			       file.name);
	return 0;
}

struct policy gpulock_settings_policy(const struct directory *dir)
{
	struct policy policy;

	gpulock_settings_read_policy(dir, &policy);
	return policy;
}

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

int gpulock_settings_write_policy(const struct directory *dir, struct policy policy)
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
	/* Whoever empties the directory takes the draft too. */
	return ret == -ENOENT ? replace(&file, text) : ret;
}
