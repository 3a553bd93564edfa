/* SPDX-License-Identifier: MIT */
/* The job or reservation that `extend` or `release` is for, and its keeper. */
#ifndef GPULOCK_TOOLS_OWN_H
#define GPULOCK_TOOLS_OWN_H

#include "relative.h"

struct own {
	struct directory dir;
	struct roster roster; /* of the whole directory */
	const struct roster_entry *entry;
	struct relative keeper;
};

/* Returns 0, or a negative errno with a message. */
int parse_pid(const char *text, pid_t *pid);

/*
 * Finds the holder that `pid` is, keeps or wraps or, for 0, the innermost one that encloses the
 * caller and `suits`. -ENOENT if there is none. The caller calls own_free() whatever the result.
 */
int own_find(struct own *own, pid_t pid, bool (*suits)(const struct record *record));
void own_free(struct own *own);

#endif
