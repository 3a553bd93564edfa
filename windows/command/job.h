/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_WINDOWS_JOB_H
#define GPULOCK_WINDOWS_JOB_H

#include "gpulock.h"

/* Runs the command under `lock`, then ends all that it has started. Returns the exit status. */
int job_run(struct gpulock_lock *lock, char *const *command);

#endif
