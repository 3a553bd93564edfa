/* SPDX-License-Identifier: MIT */
/* Telling a job's frameworks how much of each device is theirs. */
#ifndef GPULOCK_TOOLS_RUN_BUDGET_H
#define GPULOCK_TOOLS_RUN_BUDGET_H

#include "private.h"

/*
 * If the lock is a share, sets the variables that stop frameworks from taking most of a device at
 * start-up and, with `cap`, those that hold them to the share. What the user has set stays.
 */
int budget_export(const struct gpulock_lock *lock, bool cap);
/* The same for a lock that has yet to be taken, and will hold each device by `path`. */
int budget_export_ahead(const struct gpulock_lock *lock, const struct path *path, bool cap);

#endif
