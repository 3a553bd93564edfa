/* SPDX-License-Identifier: MIT */
/* Lines of styled text that fit a terminal. */
#ifndef GPULOCK_TOOLS_SHOW_VIEW_H
#define GPULOCK_TOOLS_SHOW_VIEW_H

#include <stdbool.h>
#include <stddef.h>

#include "private.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_FAINT,
	STYLE_FREE,
	STYLE_HELD,
	STYLE_WAITING,
	STYLE_ALERT,
	STYLE_COUNT,
};

/* No line is wider than `width`. */
struct view {
	int width;
	/* `text` is printable, or a lone "\n". */
	void (*write)(struct view *view, enum style style, const char *text);
	int column, lines;
};

/* Adds to the line, cutting with "..." what does not fit. */
void view_put(struct view *view, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void view_end_line(struct view *view);
/* Adds to the line and ends it, going on at column `indent` of further lines as need be. */
void view_wrap(struct view *view, enum style style, int indent, const char *text);

/* Adds exactly `width` columns, padding on the right. The last is always blank. */
void view_cell(struct view *view, enum style style, int width, const char *text);

/* For stdout: coloured only on a terminal, and as wide as that is, or 80 columns. */
struct view view_of_stdout(void);
/* False under NO_COLOR, and on a dumb terminal. */
bool view_colour_wanted(void);

#endif
