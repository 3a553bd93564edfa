// SPDX-License-Identifier: MIT
/* A strip for each device, showing how much of it was locked over time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "history/history.h"
#include "show/cells.h"

#define TITLE_WIDTH 13
#define MOST_COLUMNS 120
#define MOST_STRIPS (2 * MAX_DEVICES)
#define INVENTORY_PATIENCE_MS 3000

struct strips {
	int64_t from, to;
	size_t count;
	struct strip {
		char key[KEY_SIZE], title[CELL_SIZE];
		struct change {
			int64_t time, weight;
		} * changes;
		size_t change_count;
	} strips[MOST_STRIPS];
};

static struct strip *strip_of(struct strips *all, const char *key)
{
	struct strip *strip = all->strips;

	while (strip < all->strips + all->count && strcmp(strip->key, key))
		strip++;
	if (strip == all->strips + MOST_STRIPS || !gpulock_text_is_name(key))
		return NULL;
	if (strip == all->strips + all->count) {
		all->strips[all->count++] = (struct strip){ 0 };
		snprintf(strip->key, KEY_SIZE, "%s", key);
		snprintf(strip->title, CELL_SIZE, "%.*s", TITLE_WIDTH - 1, key);
	}
	return strip;
}

/* Plain sharing keeps a whole job off the device, so it counts as all of it. */
static int add_use(struct strips *all, const char *key, uint32_t weight, int64_t start, int64_t end)
{
	struct strip *strip = strip_of(all, key);
	int64_t part = weight ? MIN(weight, WEIGHT_WHOLE) : WEIGHT_WHOLE;
	int error;

	start = MAX(start, all->from);
	end = MIN(end, all->to);
	if (!strip || start >= end)
		return 0;
	error = array_append(strip->changes, strip->change_count, { start, part });
	return error ? error : array_append(strip->changes, strip->change_count, { end, -part });
}

/* Every card gets a strip, even one that no job has used. */
static void add_inventory(struct strips *all)
{
	static struct inventory inventory;

	if (gpulock_inventory_read(&inventory, NEED_ORDINALS,
				   gpulock_clock_deadline(INVENTORY_PATIENCE_MS)) ||
	    inventory.kind == DEVICE_PLACEHOLDER)
		return;
	for (const struct device *device = inventory.devices;
	     device < inventory.devices + inventory.count; device++) {
		struct strip *strip = strip_of(all, device->id);
		int card = renumbered_card(&inventory, device);

		if (strip && card >= 0)
			snprintf(strip->title, CELL_SIZE, "%d [card %d]", device->ordinal, card);
		else if (strip && device->ordinal >= 0)
			snprintf(strip->title, CELL_SIZE, "GPU %d", device->ordinal);
	}
}

static int add_jobs(struct strips *all, const struct job_list *list)
{
	struct roster roster;
	int error = gpulock_roster_read(NULL, 0, &roster);
	char key[KEY_SIZE];

	for (size_t i = 0; !error && i < roster.holder_count; i++) {
		const struct roster_entry *entry = &roster.holders[i];
		const struct record *record = &entry->record;

		if (!entry->depth && record->since && job_list_includes(list, record->uid))
			error = add_use(all, entry->key, entry->weight, record->began.date,
					all->to);
	}
	gpulock_roster_free(&roster);
	for (size_t i = 0; i < list->job_count; i++) {
		const struct history_entry *entry = &list->jobs[i].entry;

		for (const char *keys = entry->keys; !error && *keys && is_on_devices(entry);)
			error = add_use(all, gpulock_history_next_key(&keys, key), entry->weight,
					entry->started, entry->ended);
	}
	return error;
}

static int by_time(const void *first, const void *second)
{
	const struct change *a = first, *b = second;

	return COMPARE(a->time, b->time);
}

static void draw_strip(const struct strips *all, struct strip *strip, int columns,
		       struct view *view)
{
	const struct change *change = strip->changes;
	size_t left = strip->change_count;
	double step = (double)(all->to - all->from) / columns, time = 0, sum = 0;
	int64_t weight = 0;

	if (left)
		qsort(strip->changes, left, sizeof(*change), by_time);
	view_cell(view, STYLE_TITLE, TITLE_WIDTH, strip->title);
	for (int column = 1; column <= columns; column++) {
		double busy = 0;

		for (bool more = true; more;) {
			double until = column * step;

			more = left && (double)(change->time - all->from) < until;
			until = more ? (double)(change->time - all->from) : until;
			busy += (until - time) / step * (double)MIN(weight, WEIGHT_WHOLE) /
				WEIGHT_WHOLE;
			time = until;
			weight += more ? change++->weight : 0;
			left -= more;
		}
		view_put(view, STYLE_HELD, "%s", busy > 0 ? cell_level(busy) : " ");
		sum += busy;
	}
	view_put(view, STYLE_PLAIN, " %3.0f%%", 100 * sum / columns);
	view_end_line(view);
}

int strips_draw(const struct job_list *list, int64_t from, struct view *view)
{
	int columns = MIN(MAX(view->width - TITLE_WIDTH - 5, 20), MOST_COLUMNS), error;
	static struct strips all;
	char date[CELL_SIZE];

	all.to = gpulock_clock_wall() / MILLISECOND;
	all.from = MIN(from, all.to - 1);
	add_inventory(&all);
	error = add_jobs(&all, list);
	if (!error && all.count) {
		view_put(view, STYLE_FAINT, "%-*s%-*snow HELD", TITLE_WIDTH, "DEVICE", columns - 3,
			 cell_date(date, all.from));
		view_end_line(view);
		for (size_t i = 0; i < all.count; i++)
			draw_strip(&all, &all.strips[i], columns, view);
		view_end_line(view);
	}
	while (all.count)
		free(all.strips[--all.count].changes);
	return error;
}
