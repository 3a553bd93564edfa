// SPDX-License-Identifier: MIT
#include "top/gauges.h"

#include <langinfo.h>
#include <string.h>

#define HISTORY 120
#define LEVELS 8

static struct {
	int64_t time; /* of the newest */
	size_t count; /* ever recorded */
	int loads[HISTORY][MAX_DEVICES];
} history;

struct glyphs {
	const char *full, *empty, *levels[LEVELS];
};

static const struct glyphs *glyphs(void)
{
	static const struct glyphs ascii = { "|", ".", { "_", ".", ":", "-", "=", "+", "*", "#" } };
	static const struct glyphs blocks = { "▇",
					      "·",
					      { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };

	return strcmp(nl_langinfo(CODESET), "UTF-8") ? &ascii : &blocks;
}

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
	int64_t width = MIN(MAX(view->width / 6, 4), 24), filled = 0;

	if (part > 0 && whole > 0)
		filled = (part * width + whole / 2) / whole;
	view_put(view, STYLE_FAINT, "  %s ", name);
	for (int64_t i = 0; i < width; i++)
		view_put(view, i < filled ? STYLE_FREE : STYLE_FAINT, "%s",
			 i < filled ? glyphs()->full : glyphs()->empty);
}

static void draw_history(struct view *view, size_t device)
{
	size_t room = (size_t)MIN(MAX(view->width - view->column, 0), HISTORY);

	for (size_t i = history.count - MIN(history.count, room); i < history.count; i++) {
		int load = history.loads[i % HISTORY][device];

		view_put(view, STYLE_FREE, "%s",
			 load == UNKNOWN ? " "
					 : glyphs()->levels[(load * (LEVELS - 1) + 50) / 100]);
	}
}

void gauges_draw(struct view *view, size_t device, const struct meter *meter)
{
	char memory[MEMORY_TEXT_SIZE];

	draw_bar(view, "memory", meter->memory_used, meter->memory_total);
	view_put(view, STYLE_PLAIN, " %-11s",
		 meter->memory_used == UNKNOWN ? "?" : table_format_memory(memory, meter));
	draw_bar(view, "load", meter->load, 100);
	if (meter->load == UNKNOWN)
		view_put(view, STYLE_PLAIN, "    ? ");
	else
		view_put(view, STYLE_PLAIN, " %3d%% ", meter->load);
	draw_history(view, device);
	view_end_line(view);
}
