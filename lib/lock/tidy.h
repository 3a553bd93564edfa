/* SPDX-License-Identifier: MIT */
/* Clearing out what dead processes left. No lock depends on it. */
#ifndef GPULOCK_LOCK_TIDY_H
#define GPULOCK_LOCK_TIDY_H

#include "lock/file.h"

/* Removes an open lock file and its bells, `slot`'s included, if nobody holds any of it. */
void gpulock_tidy_lock(const struct file *file, const char *key, uint32_t slot);

/*
 * Removes the stale lock files and tickets that the caller may remove, telling `report` each name,
 * and their bells. A missing directory is not an error; files that are not ours are left alone.
 */
int gpulock_tidy_directory(void (*report)(void *data, const char *name), void *data);

#endif
