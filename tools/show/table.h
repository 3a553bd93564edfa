/* SPDX-License-Identifier: MIT */
/* A snapshot as a table, for both `status` and `top`. */
#ifndef GPULOCK_TOOLS_SHOW_TABLE_H
#define GPULOCK_TOOLS_SHOW_TABLE_H

#include "monitor/snapshot.h"
#include "show/view.h"

struct sheet {
	struct view *view;
	const struct snapshot *snapshot;
	size_t most_rows; /* in one list of waiters or processes */
	/* Unless NULL, shows the meter of a device in the inventory, on lines of its own. */
	void (*draw_meter)(struct view *view, size_t device, const struct meter *meter);
};

void table_draw(const struct sheet *table);

#define MEMORY_TEXT_SIZE 64
/* "20G/80G", "80G" if only the total is known, or empty. Returns `text`. */
char *table_format_memory(char text[MEMORY_TEXT_SIZE], const struct meter *meter);

#endif
