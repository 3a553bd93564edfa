// SPDX-License-Identifier: MIT
/* Bars for a device's load and memory, and a short history of its load. */
#include "show/cells.h"
#include "top/screen.h"

#define HISTORY 120

static struct {
	int64_t time; /* of the newest */
	size_t count; /* ever recorded */
	int loads[HISTORY][MAX_DEVICES];
} history;

void gauges_record(const struct snapshot *snapshot)
{
	int64_t time = snapshot->sources[SOURCE_TELEMETRY].time;

	if (time == history.time)
		return;
	history.time = time;
	for (size_t i = 0; i < snapshot->inventory.count; i++)
		history.loads[history.count % HISTORY][i] = snapshot->resources[i].meter.load;
	history.count++;
}

static void draw_bar(struct view *view, const char *name, int64_t part, int64_t whole)
{
	static const char *const glyphs[2][2] = { { ".", "|" }, { "·", "▇" } };
	int64_t width = MIN(MAX(view->width / 6, 4), 24), filled = 0;

	if (part > 0 && whole > 0)
		filled = (part * width + whole / 2) / whole;
	view_put(view, STYLE_FAINT, "  %s ", name);
	for (int64_t i = 0; i < width; i++)
		view_put(view, i < filled ? STYLE_FREE : STYLE_FAINT, "%s",
			 glyphs[cells_have_blocks()][i < filled]);
}

static void draw_history(struct view *view, size_t device)
{
	size_t room = (size_t)MIN(MAX(view->width - view->column, 0), HISTORY);

	for (size_t i = history.count - MIN(history.count, room); i < history.count; i++) {
		int load = history.loads[i % HISTORY][device];

		view_put(view, STYLE_FREE, "%s", load == UNKNOWN ? " " : cell_level(load / 100.0));
	}
}

void gauges_draw(struct view *view, size_t device, const struct meter *meter)
{
	draw_bar(view, "  memory", meter->memory_used, meter->memory_total);
	draw_bar(view, "load", meter->load, 100);
	view_put(view, STYLE_PLAIN, "  ");
	draw_history(view, device);
	view_end_line(view);
}
