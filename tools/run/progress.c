// SPDX-License-Identifier: MIT
/* Explaining a wait: one updating line on a terminal, sparse plain lines anywhere else. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "command.h"
#include "run/run.h"

#define QUIET_MS 900 /* the first tick comes at about a second */
#define LONGEST_GAP_MS (10 * 60 * 1000)
#define SHORTEST_NAME 12
#define WAITING "waiting: "
#define STOPPED "stopped"
#define ERASE_TO_END "\033[K"

/* A write that blocked would outlast the timeout, and cost the waiter its turn. */
static bool can_write(void)
{
	struct pollfd out = { .fd = STDERR_FILENO, .events = POLLOUT };

	return poll(&out, 1, 0) == 1 && out.revents == POLLOUT;
}

/* A background job must not draw over what the user is typing. */
static bool can_redraw(void)
{
	const char *type = getenv("TERM");

	return type && strcmp(type, "dumb") && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

/* By how much the text is too wide, when the label or command that ends it may be cut. */
static int excess(const char *text, size_t room)
{
	const char *label = strstr(text, ": ");

	return (int)(label ? label - text + strlen(": ...") : strlen(text)) - (int)room;
}

static void cut(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

/* Who, since when and how many are ahead matter more than what is in brackets, or a long name. */
static void shorten(char *text, size_t room)
{
	char *at = text, *end;

	while (excess(text, room) > 0 && (at = strstr(at, " (")) && (end = strchr(at, ')'))) {
		const char *stopped = memmem(at, end - at, STOPPED, strlen(STOPPED));

		at += stopped ? strlen(" (") : 0;
		cut(at, stopped ? stopped : end + 1);
	}
	end = strstr(text, " is ");
	if (excess(text, room) > 0 && end && end - text > SHORTEST_NAME) {
		at = text + MAX(end - text - excess(text, room), SHORTEST_NAME);
		memset(at - strlen("..."), '.', strlen("..."));
		cut(at, end);
	}
}

static void redraw(const char *text)
{
	static const char prefix[] = "gpulock: " WAITING;
	char brief[MESSAGE_SIZE], line[MESSAGE_SIZE];
	struct winsize size = { 0 };
	size_t width;

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	width = size.ws_col < 4 ? 80 : MIN(size.ws_col, sizeof(line));
	/* A line that wrapped could not be replaced. No character is wider than it has bytes. */
	snprintf(brief, sizeof(brief), "%s", text);
	shorten(brief, width - 1);
	gpulock_text_clean(line, width, brief);
	fprintf(stderr, "\r%s%s" ERASE_TO_END, strlen(prefix) + strlen(line) < width ? prefix : "",
		line);
}

/* After 1 s, 10 s and 100 s, then every ten minutes; and when a holder is found stopped. */
static void log_sparsely(struct progress *progress, int64_t waited_ms, const char *text)
{
	int64_t gap_ms = MIN(9 * progress->logged_ms, LONGEST_GAP_MS);
	bool stopped = strstr(text, STOPPED);

	if (waited_ms < progress->logged_ms + gap_ms && (!stopped || progress->logged_stopped))
		return;
	complain(WAITING "%s", text);
	progress->logged_ms = waited_ms;
	progress->logged_stopped = stopped;
}

void progress_show(struct progress *progress, int64_t waited_ms, const char *text)
{
	if (waited_ms < QUIET_MS || !can_write())
		return;
	progress->on_screen = can_redraw();
	if (progress->on_screen)
		redraw(text);
	else
		log_sparsely(progress, waited_ms, text);
}

void progress_clear(struct progress *progress)
{
	if (progress->on_screen && can_redraw() && can_write())
		fputs("\r" ERASE_TO_END, stderr);
	progress->on_screen = false;
}
