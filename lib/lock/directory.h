/* SPDX-License-Identifier: MIT */
/* Finding, making and opening the lock directory. */
#ifndef GPULOCK_LOCK_DIRECTORY_H
#define GPULOCK_LOCK_DIRECTORY_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "format/v1.h"
#include "lock/driver_files.h"

struct directory {
	int fd; /* this request's own open file, which carries its marks */
	int driver_fds[DRIVER_FILES]; /* which carry the same marks, for real cards */
	size_t driver_count;
	char path[PATH_MAX]; /* absolute */
};

/* GPULOCK_DIR without the space around it; empty if it is not set. -EINVAL if it is mangled. */
int gpulock_directory_choice(char choice[PATH_MAX]);
/* The same made absolute, or the default. */
int gpulock_directory_path(char path[PATH_MAX]);

/* Refuses a network filesystem. -ENOENT if it is missing and `create` is false. */
int gpulock_directory_open(struct directory *dir, bool create);
/* Opens the driver's files too, if this machine has any. The directory itself may be missing. */
int gpulock_directory_add_driver(struct directory *dir);
void gpulock_directory_close(struct directory *dir);
/* The same however a file or directory is reached, and 0 if that cannot be told. */
uint64_t gpulock_file_id(int fd);
/* -EREMOTE if `type`, from statfs(), is that of a network filesystem. */
int gpulock_directory_refuse_network(const char *path, uint32_t type);

/* Calls `visit` with each name until it returns an error, which is then the result. */
typedef int directory_visitor(void *data, const char *name);
int gpulock_directory_list(const struct directory *dir, directory_visitor *visit, void *data);

/* Reports errno as "cannot ACTION the lock directory", with the remedy, and returns it negated. */
int gpulock_directory_failure(const struct directory *dir, const char *action);

#endif
