/* SPDX-License-Identifier: MIT */
/* The terminal: a title, a table that scrolls, and a line of help. */
#ifndef GPULOCK_TOOLS_TOP_SCREEN_H
#define GPULOCK_TOOLS_TOP_SCREEN_H

#include "show/table.h"

/* Exits if it fails. */
void screen_open(void);
void screen_close(void);

/* `snapshot` is NULL before the first. `offset`, in lines, is brought within range. */
void screen_draw(const struct snapshot *snapshot, int64_t interval_ms, int *offset);

/* gauges.c */

/* Adds the snapshot's loads to the history, unless they are there already. */
void gauges_record(const struct snapshot *snapshot);
void gauges_draw(struct view *view, size_t device, const struct meter *meter);

#endif
