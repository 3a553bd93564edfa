/* SPDX-License-Identifier: MIT */
/*
 * A token's note of the masks that a lock replaced. A tmux server keeps a lock's environment long
 * after the lock, and with this a later job can undo it. See gpulock(5).
 */
#ifndef GPULOCK_FORMAT_OUTER_H
#define GPULOCK_FORMAT_OUTER_H

#include <stdint.h>

#include "base/buffer.h"

#define MASK_COUNT 6
#define MAX_NOTE_LENGTH 2048

extern const char *const gpulock_mask_names[MASK_COUNT];

/* A value for each of those names, or NULL where it is unset. */
struct masks {
	const char *values[MASK_COUNT];
	uint64_t directory; /* its id: from any other directory, a live lock looks gone */
};

/* Adds a field to the token's last entry, unless it would be longer than MAX_NOTE_LENGTH. */
void gpulock_outer_format(const struct masks *outer, const struct masks *inner,
			  struct buffer *token);

/* False for junk, or unless `current` is what the lock set. The values point into `room`. */
bool gpulock_outer_parse(const char *note, const struct masks *current, struct masks *outer,
			 char room[MAX_NOTE_LENGTH]);

#endif
