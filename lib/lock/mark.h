/* SPDX-License-Identifier: MIT */
/*
 * Marks: read locks on the directory itself, which outlast the deletion of any file in it and
 * vanish with their owner. A mark's offset and length say what it means; see gpulock(5).
 *
 * Read locks never refuse each other, so whoever needs exclusion marks first and looks second. Of
 * two who do that at once, at least one sees the other. Nobody sees their own marks.
 */
#ifndef GPULOCK_LOCK_MARK_H
#define GPULOCK_LOCK_MARK_H

#include "lock/directory.h"
#include "lock/share.h"

/* Holders: one mark for each step of the path. Those of its ancestors' steps are pins. */
int gpulock_mark_holder(const struct directory *dir, const char *key, const struct path *path);
int gpulock_mark_survey(const struct directory *dir, const struct scope *scope, struct load *load);

/* Grants: while its owner keeps one, the holders of a token may lock within `scope`. */
int gpulock_mark_grant(const struct directory *dir, const struct scope *scope, uint64_t grant);
/* 1, 0 or an error. */
int gpulock_mark_is_granted(const struct directory *dir, const struct scope *scope, uint64_t grant);

/* Drops a holder's marks, pins and grants in one step. */
int gpulock_mark_clear_holder(const struct directory *dir);

/* Waiters: the number gives the order, and the seat names the ticket's files. */
#define MAX_NUMBER (UINT32_C(1) << 20)

struct place {
	uint32_t number, seat;
};

/* Where a scope's queue begins; the calls below take it. */
int64_t gpulock_mark_queue(const struct scope *scope);
int gpulock_mark_waiter(const struct directory *dir, int64_t queue, struct place place);
/* Some waiter numbered from `from` up to but not including `to`: 1, 0 or an error. */
int gpulock_mark_find_waiter(const struct directory *dir, int64_t queue, uint32_t from, uint32_t to,
			     struct place *place);
int gpulock_mark_clear_waiter(const struct directory *dir);

#endif
