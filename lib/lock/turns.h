/* SPDX-License-Identifier: MIT */
/*
 * Taking turns between lock directories, whose waiters cannot see each other's tickets. A waiter
 * that is next in its own directory shows when it arrived, by a mark on the driver's files. Such a
 * mark counts for a few seconds only, so that a stopped waiter holds up nobody.
 */
#ifndef GPULOCK_LOCK_TURNS_H
#define GPULOCK_LOCK_TURNS_H

#include "lock/directory.h"

/* In these scopes and no others, and again at every tick. `arrival` is a moment's uptime. */
void gpulock_turn_show(const struct directory *dir, const uint64_t *scopes, size_t count,
		       int64_t arrival);
/* Takes back all that it shows. */
void gpulock_turn_hide(const struct directory *dir);

/* Does a waiter of another directory show, that came before `arrival` or NEVER? 1, 0 or an error.
 */
int gpulock_turn_is_elsewhere(const struct directory *dir, uint64_t scope, int64_t arrival);

#endif
