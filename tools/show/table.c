// SPDX-License-Identifier: MIT
#include "show/table.h"

#define MOST_LINES 100 /* in one list, however tall the screen */
#define QUEUE_HEAD 5 /* so much of the queue comes before any detail or meter */

static void draw_notes(struct view *view, const struct snapshot *snapshot)
{
	const struct inventory *inventory = &snapshot->inventory;

	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		if (!snapshot->sources[source].error)
			continue;
		view_put(view, STYLE_ALERT, "%s: ", gpulock_source_name(source));
		view_wrap(view, STYLE_PLAIN, 2, snapshot->sources[source].message);
	}
	if (inventory->shut_out)
		view_wrap(view, STYLE_FAINT, 2, inventory->shut_out);
	if (inventory->kind == DEVICE_PLACEHOLDER && inventory->count)
		view_wrap(view, STYLE_FAINT, 0, "No GPU was found, so locks are on placeholders.");
	if (has_driver(inventory) && snapshot->partial)
		view_wrap(view, STYLE_FAINT, 0,
			  "Partial view: other users' or containers' processes may be missing.");
}

int table_draw(const struct status_table *table)
{
	int before = table->view->lines;

	table_draw_devices(table);
	table_draw_queue(table);
	if (table->traffic || table->all)
		table_draw_links(table);
	draw_notes(table->view, table->snapshot);
	return table->view->lines - before;
}

static void write_nothing(struct view *view, enum style style, const char *text)
{
	(void)view, (void)style, (void)text;
}

static bool fits(struct status_table table, int height)
{
	table.view = &(struct view){ .width = table.view->width, .write = write_nothing };
	return table_draw(&table) <= height;
}

/* Raises one of the limits as far as there is room. */
static void grow(struct status_table *table, size_t *limit, int height)
{
	for (size_t step = 64; step; step /= 2) {
		*limit += step;
		if (*limit > MOST_LINES || !fits(*table, height))
			*limit -= step;
	}
}

void table_fit(struct status_table *table, int height)
{
	table->most_details = 0;
	table->most_requests = QUEUE_HEAD;
	if (!fits(*table, height))
		table->draw_meter = NULL;
	grow(table, &table->most_details, height);
	grow(table, &table->most_requests, height);
}
