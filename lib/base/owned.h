/* SPDX-License-Identifier: MIT */
/* A process's lists of what it holds. A forked child inherits them, but owns nothing on them. */
#ifndef GPULOCK_BASE_OWNED_H
#define GPULOCK_BASE_OWNED_H

#include <stdbool.h>
#include <stdint.h>

/* The first member of whatever is listed. A list is guarded by the global lock. */
struct owned {
	struct owned *next, **link; /* `link` is NULL unless it is on a list */
	uint64_t epoch; /* of the process that owns it */
	uint64_t thread; /* that took it; 0 if it belongs to none */
};

/* `as_thread`: it belongs to the calling thread. */
void gpulock_owned_add(struct owned **list, struct owned *owned, bool as_thread);
/* Harmless if it is on no list. */
void gpulock_owned_remove(struct owned *owned);

bool gpulock_owned_by_process(const struct owned *owned);
bool gpulock_owned_by_thread(const struct owned *owned);

#endif
