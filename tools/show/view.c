// SPDX-License-Identifier: MIT
#include "show/view.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LINE_SIZE 2048
#define ELLIPSIS "..."

/* The columns that the character starting with this byte takes. None before U+1000 is wide. */
static int width_of(const unsigned char *at)
{
	bool blocks = at[0] == 0xe2 && at[1] == 0x96; /* U+2580 on, which bars are made of */

	if ((at[0] & 0xc0) == 0x80)
		return 0;
	return at[0] > 0xe0 && !blocks ? 2 : 1;
}

/* The length of the longest start of `text` that fits. */
static size_t fitting(const char *text, int room)
{
	const unsigned char *at = (const unsigned char *)text;

	while (*at && (room -= width_of(at)) >= 0)
		at++;
	return (size_t)((const char *)at - text);
}

/* How many columns a UTF-8 string takes. It errs on the wide side, whatever the locale. */
static int measure(const char *text)
{
	int width = 0;

	for (; *text; text++)
		width += width_of((const unsigned char *)text);
	return width;
}

static void emit(struct view *view, enum style style, const char *text, size_t length)
{
	char part[LINE_SIZE];

	snprintf(part, sizeof(part), "%.*s", (int)length, text);
	if (part[0])
		view->write(view, style, part);
	view->column += measure(part);
}

static void put_within(struct view *view, enum style style, int room, const char *text)
{
	const int dots = (int)strlen(ELLIPSIS);
	bool cut = measure(text) > room && room > dots;

	emit(view, style, text, fitting(text, cut ? room - dots : room));
	if (cut)
		emit(view, style, ELLIPSIS, dots);
}

void view_put(struct view *view, enum style style, const char *format, ...)
{
	char text[LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	put_within(view, style, view->width - view->column, text);
}

void view_cell(struct view *view, enum style style, int width, const char *text)
{
	int end = MIN(view->column + width, view->width);

	put_within(view, style, MAX(end - view->column - 1, 0), text);
	view_put(view, STYLE_PLAIN, "%*s", end - view->column, "");
}

void view_end_line(struct view *view)
{
	view->write(view, STYLE_PLAIN, "\n");
	view->column = 0;
	view->lines++;
}

void view_wrap(struct view *view, enum style style, int indent, const char *text)
{
	do {
		size_t length = fitting(text, MAX(view->width - view->column, 2));
		const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

		if (space)
			length = (size_t)(space - text);
		emit(view, style, text, length);
		view_end_line(view);
		text += length + strspn(text + length, " ");
		if (*text)
			view_put(view, STYLE_PLAIN, "%*s", MIN(indent, view->width / 2), "");
	} while (*text);
}

static void write_plain(struct view *view, enum style style, const char *text)
{
	(void)view, (void)style;
	fputs(text, stdout);
}

static void write_coloured(struct view *view, enum style style, const char *text)
{
	static const char *const codes[STYLE_COUNT] = {
		[STYLE_TITLE] = "1", [STYLE_FAINT] = "2",    [STYLE_FREE] = "32",
		[STYLE_HELD] = "36", [STYLE_WAITING] = "33", [STYLE_ALERT] = "1;31",
	};

	if (codes[style])
		printf("\033[%sm%s\033[0m", codes[style], text);
	else
		write_plain(view, style, text);
}

bool view_colour_wanted(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return !(refusal && *refusal) && terminal && strcmp(terminal, "dumb");
}

struct view view_of_stdout(void)
{
	struct view view = { .width = 80, .write = write_plain };
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col)
		view.width = size.ws_col;
	if (isatty(STDOUT_FILENO) && view_colour_wanted())
		view.write = write_coloured;
	return view;
}
