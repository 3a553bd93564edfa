/* SPDX-License-Identifier: MIT */
/* Devices that have been taken out of service, each by a file that its disabler owns. */
#ifndef GPULOCK_LOCK_DISABLED_H
#define GPULOCK_LOCK_DISABLED_H

#include "lock/file.h"

#define REASON_PREFIX "reason="

struct disabling {
	int64_t since; /* seconds since 1970; 0 if the device is enabled */
	uid_t uid;
	char reason[LABEL_SIZE]; /* printable, perhaps empty */
};

bool gpulock_is_disabled(const struct directory *dir, const char *key);

/* A job that holds a disabled device may finish, so locks nested within it go on as before. */
static inline bool is_disabled_at(const struct directory *dir, const char *key, unsigned int depth)
{
	return !depth && gpulock_is_disabled(dir, key);
}

/* The same, with the details. */
bool gpulock_disabling_read(const struct directory *dir, const char *key,
			    struct disabling *disabling);

#endif
