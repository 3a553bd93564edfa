/* SPDX-License-Identifier: MIT */
/*
 * Making a lock file and deleting it again is half the cost of a lock, so a thread that locks again
 * and again sets the file aside under another name instead. To everyone else the two renames are an
 * unlink and an exclusive create.
 */
#ifndef GPULOCK_LOCK_SPARE_H
#define GPULOCK_LOCK_SPARE_H

#include "lock/file.h"

/* In place of unlinking a lock file, and under the same rules. False if it is still there. */
bool gpulock_spare_keep(const struct file *file, const char *key);
/* In place of creating one: opens the user's spare and gives it the name. False if it cannot. */
bool gpulock_spare_use(struct file *file, const char *key, uid_t uid);

#endif
