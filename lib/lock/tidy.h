/* SPDX-License-Identifier: MIT */
/* Clearing out what dead processes left. No lock depends on it. */
#ifndef GPULOCK_LOCK_TIDY_H
#define GPULOCK_LOCK_TIDY_H

#include "lock/file.h"

#define TIDY_EVERY_BELL 0x1U
#define TIDY_OWN_FIRST_RECORD 0x2U /* the record in slot 0 is ours, and done with */

/*
 * Removes an open lock file and its bells, `slot`'s included, if nobody else holds any of it.
 * Either way, the caller must then unlock the file.
 */
bool gpulock_tidy_lock(struct file *file, const char *key, uint32_t slot, unsigned int how);

/*
 * Removes the stale lock files and tickets that the caller may remove, telling `report` each name,
 * and their bells. A missing directory is not an error; files that are not ours are left alone.
 */
int gpulock_tidy_directory(void (*report)(void *data, const char *name), void *data);

#endif
