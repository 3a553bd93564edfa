// SPDX-License-Identifier: MIT
#include "top/screen.h"

#include <curses.h>
#include <locale.h>
#include <unistd.h>

#include "command.h"

/* A view of which only some lines are shown. */
struct window {
	struct view view;
	int top, height; /* on the screen */
	int line; /* counted from the top, so negative while scrolled off */
};

static SCREEN *screen;
static attr_t attributes[STYLE_COUNT] = {
	[STYLE_TITLE] = A_BOLD,
	[STYLE_FAINT] = A_DIM,
	[STYLE_ALERT] = A_BOLD,
};

static void choose_colours(void)
{
	static const short colours[STYLE_COUNT] = {
		[STYLE_FREE] = COLOR_GREEN,
		[STYLE_HELD] = COLOR_CYAN,
		[STYLE_WAITING] = COLOR_YELLOW,
		[STYLE_ALERT] = COLOR_RED,
	};

	if (!view_colour_wanted() || !has_colors() || start_color() || use_default_colors())
		return;
	for (int style = 0; style < STYLE_COUNT; style++)
		if (colours[style] && init_pair(style, colours[style], -1) == OK)
			attributes[style] |= COLOR_PAIR(style);
}

void screen_open(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		die("top needs a terminal; 'gpulock status' prints the same once");
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		die("cannot drive this terminal: check the TERM variable");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	choose_colours();
}

void screen_close(void)
{
	endwin();
	delscreen(screen);
}

static void write_window(struct view *view, enum style style, const char *text)
{
	struct window *window = (struct window *)view;

	if (*text == '\n') {
		window->line++;
	} else if (window->line >= 0 && window->line < window->height) {
		attrset(attributes[style]);
		mvaddstr(window->top + window->line, view->column, text);
	}
}

static struct window window_at(int top, int height, int offset)
{
	return (struct window){ { .width = COLS, .write = write_window }, top, height, -offset };
}

/* True if there is more below. */
static bool draw_body(const struct snapshot *snapshot, int *offset)
{
	int height = MAX(LINES - 2, 0), lines;
	struct window window = window_at(1, 0, 0);
	struct status_table table = { .view = &window.view,
				      .snapshot = snapshot,
				      .traffic = true,
				      .draw_meter = gauges_draw };

	table_fit(&table, height);
	lines = table_draw(&table);
	*offset = MAX(MIN(*offset, lines - height), 0);
	window.height = height;
	window.line = -*offset;
	table_draw(&table);
	return *offset + height < lines;
}

void screen_draw(const struct snapshot *snapshot, int64_t interval_ms, int *offset)
{
	struct window title = window_at(0, 1, 0), keys = window_at(LINES - 1, LINES > 1, 0);
	bool more;

	erase();
	view_put(&title.view, STYLE_TITLE, "gpulock top");
	view_put(&title.view, STYLE_PLAIN, "  every %gs", (double)interval_ms / 1000);
	if (snapshot) {
		char directory[PATH_MAX];

		gpulock_text_clean(directory, sizeof(directory), snapshot->directory);
		view_put(&title.view, STYLE_FAINT, "  %s", directory);
	}
	more = snapshot && draw_body(snapshot, offset);
	view_put(&keys.view, STYLE_FAINT, "q quit  + slower  - faster  arrows scroll");
	view_put(&keys.view, STYLE_WAITING, "%s", more ? "  more below" : "");
	refresh();
}
