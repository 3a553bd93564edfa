/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_WAIT_DEADLOCK_H
#define GPULOCK_WAIT_DEADLOCK_H

#include "wait/attempt.h"

/* -EDEADLK if the contender waits for its own thread, or for the job that it is part of. */
int gpulock_deadlock_check(const struct contender *c);

#endif
