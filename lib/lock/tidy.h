/* SPDX-License-Identifier: MIT */
/* Removing a lock file that nobody uses. No lock depends on it. */
#ifndef GPULOCK_LOCK_TIDY_H
#define GPULOCK_LOCK_TIDY_H

#include "lock/file.h"

#define TIDY_EVERY_BELL 0x1U
#define TIDY_OWN_FIRST_RECORD 0x2U /* the record in slot 0 is ours, and done with */
#define TIDY_KEEP_SPARE 0x4U

/*
 * Removes an open lock file and its bells, `slot`'s included, if nobody else holds any of it.
 * Either way, the caller must then unlock the file.
 */
bool gpulock_tidy_lock(struct file *file, const char *key, uint32_t slot, unsigned int how);

#endif
