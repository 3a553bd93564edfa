/* SPDX-License-Identifier: MIT */
/*
 * Marks: read locks on the directory itself, which outlast the deletion of any file in it and
 * vanish with their owner. A mark's offset and length say what it means; see gpulock(5). For a real
 * card, each is also set and read on the driver's files, so slots are the same in all directories.
 *
 * Read locks never refuse each other, so whoever needs exclusion marks first and looks second. Of
 * two who do that at once, at least one sees the other. Nobody sees their own marks.
 */
#ifndef GPULOCK_LOCK_MARK_H
#define GPULOCK_LOCK_MARK_H

#include "format/offsets.h"
#include "lock/directory.h"

/* Holders: one mark for each step of the path, so that an ancestor's place outlasts it. */
int gpulock_mark_holder(const struct directory *dir, const char *key, const struct path *path);
int gpulock_mark_read_holders(const struct directory *dir, uint64_t scope,
			      struct occupancy *occupancy);
/* Has the scope any holder? 1, 0 or an error. */
int gpulock_mark_is_held(const struct directory *dir, uint64_t scope);

/* Grants: while its owner keeps one, the holders of a token may lock within `scope`. */
int gpulock_mark_grant(const struct directory *dir, const struct scope *scope, uint64_t grant);
/* 1, 0 or an error. */
int gpulock_mark_is_granted(const struct directory *dir, const struct scope *scope, uint64_t grant);

/* Drops a holder's marks and grants in one step. */
int gpulock_mark_clear_holder(const struct directory *dir);

#endif
