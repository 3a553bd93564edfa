/* SPDX-License-Identifier: MIT */
/* Removing a lock file that nobody uses. No lock depends on it. */
#ifndef GPULOCK_LOCK_TIDY_H
#define GPULOCK_LOCK_TIDY_H

#include "lock/file.h"

/*
 * Removes an open lock file and its bells, `slot`'s included, if nobody else holds any of it.
 * A device keeps the bell of slot 0 for its next holder, unless `every_bell` is set.
 * Either way, the caller must then unlock the file.
 */
bool gpulock_tidy_lock(struct file *file, const char *key, uint32_t slot, bool every_bell);

#endif
