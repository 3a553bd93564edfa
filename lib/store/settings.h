/* SPDX-License-Identifier: MIT */
/* What has been set for the whole machine, in the lock directory. */
#ifndef GPULOCK_STORE_SETTINGS_H
#define GPULOCK_STORE_SETTINGS_H

#include "format/policy.h"
#include "lock/file.h"

/* Root and the directory's owner. 1, 0 or an error. */
int gpulock_settings_is_admin(const struct directory *dir, uid_t uid);

/* Always gives a policy. Returns an error if there is a file that does not count, saying why. */
int gpulock_settings_read_policy(const struct directory *dir, struct policy *policy);
struct policy gpulock_settings_policy(const struct directory *dir);

#endif
