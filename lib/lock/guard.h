/* SPDX-License-Identifier: MIT */
/*
 * A guard keeps release 1.0.0, which sees only holders, off a disabled device. It is a record that
 * names PID 1 and no boot, so to that release it is an exclusive holder that never ends.
 */
#ifndef GPULOCK_LOCK_GUARD_H
#define GPULOCK_LOCK_GUARD_H

#include "lock/disabled.h"

/* After the marker is made. It also turns back a claim that began before there was one. */
int gpulock_guard_set(const struct directory *dir, const char *key);
/* After the marker is removed. */
int gpulock_guard_clear(const struct directory *dir, const char *key);

#endif
