/* SPDX-License-Identifier: MIT */
/* The terminal: a title, a table that scrolls, and a line of help. */
#ifndef GPULOCK_TOOLS_TOP_SCREEN_H
#define GPULOCK_TOOLS_TOP_SCREEN_H

#include "show/table.h"

/* Complains if it fails. */
bool screen_open(void);
void screen_close(void);

/* `snapshot` is NULL before the first. `offset`, in lines, is brought within range. */
void screen_draw(const struct snapshot *snapshot, int64_t interval_ms, int *offset);

#endif
