/* SPDX-License-Identifier: MIT */
/* Finding, making and opening the lock directory. */
#ifndef GPULOCK_LOCK_DIRECTORY_H
#define GPULOCK_LOCK_DIRECTORY_H

#include <limits.h>
#include <stdbool.h>

#define DEFAULT_DIRECTORY "/var/tmp/gpulock"

struct directory {
	int fd; /* this request's own open file, which carries its marks */
	char path[PATH_MAX]; /* absolute */
};

/* GPULOCK_DIR made absolute, or the default. */
int gpulock_directory_path(char path[PATH_MAX]);

/* Refuses a network filesystem. -ENOENT if it is missing and `create` is false. */
int gpulock_directory_open(struct directory *dir, bool create);
void gpulock_directory_close(struct directory *dir);

#endif
