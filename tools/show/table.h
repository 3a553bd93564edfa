/* SPDX-License-Identifier: MIT */
/* A snapshot as a table, for both `status` and `top`. */
#ifndef GPULOCK_TOOLS_SHOW_TABLE_H
#define GPULOCK_TOOLS_SHOW_TABLE_H

#include "private.h"
#include "show/view.h"

struct status_table {
	struct view *view;
	const struct snapshot *snapshot;
	bool mine; /* leave out what is not the caller's */
	bool all; /* a line for everything, even for jobs that are alike */
	bool traffic; /* show what goes over the links */
	size_t most_details; /* lines under one device */
	size_t most_requests; /* lines in the queue */
	/* Unless NULL, shows the meter of a device in the inventory, on a line of its own. */
	void (*draw_meter)(struct view *view, size_t device, const struct meter *meter);
};

/* table.c */

/* Sets the limits, and drops the meters if need be, to take no more than `height` lines. */
void table_fit(struct status_table *table, int height);
/* Returns how many lines it took. */
int table_draw(const struct status_table *table);

/* devices.c, queue.c and links.c */

void table_draw_devices(const struct status_table *table);
void table_draw_queue(const struct status_table *table);
void table_draw_links(const struct status_table *table);

static inline int user_width(const struct view *view)
{
	return 9 + MIN(MAX(view->width - 80, 0) / 4, 8);
}

static inline const char *job_name(const struct record *record)
{
	return record->label[0] ? record->label : record->command;
}

#endif
