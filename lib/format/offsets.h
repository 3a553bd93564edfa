/* SPDX-License-Identifier: MIT */
/* Where each kind of mark lies. */
#ifndef GPULOCK_FORMAT_OFFSETS_H
#define GPULOCK_FORMAT_OFFSETS_H

#include "format/share.h"

/* FNV-1a, then the MurmurHash3 finaliser. */
uint64_t gpulock_hash(const char *text);

/* A scope's id: the hash of "KEY/SLOT/SLOT", with the first `depth` slots of the path. */
uint64_t gpulock_scope_id_at(const char *key, const struct path *path, unsigned int depth);
uint64_t gpulock_scope_id(const struct scope *scope);

/* The start of the HOLDERS_WIDTH bytes in which a scope's holders mark their slots. */
int64_t gpulock_offset_of_holders(uint64_t scope);
int64_t gpulock_offset_of_grant(const struct scope *scope, uint64_t grant);
/* The mark which says that a grant is also on the file with that id. */
int64_t gpulock_offset_of_copy(uint64_t grant, uint64_t file);

/* The start of the TURNS_WIDTH bytes in which a scope's waiters show during one period. */
int64_t gpulock_offset_of_turns(uint64_t scope, int64_t period);

#endif
