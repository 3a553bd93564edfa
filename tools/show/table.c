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

int table_draw(const struct sheet *sheet)
{
	int before = sheet->view->lines;

	table_draw_devices(sheet);
	table_draw_queue(sheet);
	if (sheet->traffic || sheet->all)
		table_draw_links(sheet);
	draw_notes(sheet->view, sheet->snapshot);
	return sheet->view->lines - before;
}

static void write_nothing(struct view *view, enum style style, const char *text)
{
	(void)view, (void)style, (void)text;
}

static bool fits(struct sheet sheet, int height)
{
	sheet.view = &(struct view){ .width = sheet.view->width, .write = write_nothing };
	return table_draw(&sheet) <= height;
}

/* Raises one of the limits as far as there is room. */
static void grow(struct sheet *sheet, size_t *limit, int height)
{
	for (size_t step = 64; step; step /= 2) {
		*limit += step;
		if (*limit > MOST_LINES || !fits(*sheet, height))
			*limit -= step;
	}
}

void table_fit(struct sheet *sheet, int height)
{
	sheet->most_details = 0;
	sheet->most_requests = QUEUE_HEAD;
	if (!fits(*sheet, height))
		sheet->draw_meter = NULL;
	grow(sheet, &sheet->most_details, height);
	grow(sheet, &sheet->most_requests, height);
}
