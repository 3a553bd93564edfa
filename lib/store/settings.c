// SPDX-License-Identifier: MIT
#include "store/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/user.h"

int gpulock_settings_is_admin(const struct directory *dir, uid_t uid)
{
	struct stat st;

	if (gpulock_user_may_own(0, uid))
		return 1;
	if (fstat(dir->fd, &st))
		return gpulock_directory_failure(dir, "examine");
	return st.st_uid == uid;
}

int gpulock_settings_read_policy(const struct directory *dir, struct policy *policy)
{
	char text[POLICY_SIZE] = "";
	struct file file;
	ssize_t ret;

	*policy = (struct policy){ 0 };
	gpulock_file_init(&file, dir, FILE_POLICY, NULL, 0);
	ret = gpulock_file_open(&file, S_IFREG, O_RDONLY);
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
