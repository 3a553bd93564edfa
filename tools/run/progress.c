// SPDX-License-Identifier: MIT
/* Explaining a wait: one updating line on a terminal, sparse plain lines anywhere else. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

#define QUIET_MS 900 /* the first tick comes at about a second */
#define LONGEST_GAP_MS (10 * 60 * 1000)
#define WAITING "waiting: "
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

static void redraw(const struct report *report)
{
	static const char prefix[] = "gpulock: " WAITING;
	char line[MESSAGE_SIZE];
	struct winsize size = { 0 };
	size_t width;

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	width = size.ws_col < 4 ? 80 : MIN(size.ws_col, sizeof(line));
	/* A line that wrapped could not be replaced. No character is wider than it has bytes. */
	gpulock_report_write(report, width - 1, line);
	fprintf(stderr, "\r%s%s" ERASE_TO_END, strlen(prefix) + strlen(line) < width ? prefix : "",
		line);
}

static void log_line(const struct report *report)
{
	char text[MESSAGE_SIZE];

	gpulock_report_write(report, MESSAGE_SIZE, text);
	complain(WAITING "%s", text);
}

/* After 1 s, 10 s and 100 s, then every ten minutes; and when a holder is found stopped. */
static void log_sparsely(struct progress *progress, int64_t waited_ms, const struct report *report)
{
	int64_t gap_ms = MIN(9 * progress->logged_ms, LONGEST_GAP_MS);
	bool stopped = report->stopped || report->keeper_stopped;

	if ((waited_ms < progress->logged_ms + gap_ms && (!stopped || progress->logged_stopped)) ||
	    !can_write())
		return;
	log_line(report);
	progress->logged_ms = waited_ms;
	progress->logged_stopped = stopped;
}

void progress_show(struct progress *progress, bool quiet, int64_t waited_ms,
		   const struct report *report)
{
	/* This wait may never end, so it is told at once, and whatever the options. */
	if (report->ancestor && !progress->logged_ancestor && can_write()) {
		progress_clear(progress);
		log_line(report);
		progress->logged_ancestor = progress->shown = true;
		progress->logged_ms = MAX(waited_ms, 1000);
	}
	if (quiet || waited_ms < QUIET_MS)
		return;
	progress->shown = true;
	progress->on_screen = can_redraw();
	if (!progress->on_screen)
		log_sparsely(progress, waited_ms, report);
	else if (can_write())
		redraw(report);
}

void progress_clear(struct progress *progress)
{
	if (progress->on_screen && can_redraw() && can_write())
		fputs("\r" ERASE_TO_END, stderr);
	progress->on_screen = false;
}

void progress_announce(const struct gpulock_lock *lock, int64_t waited)
{
	char list[MESSAGE_SIZE] = "", title[TITLE_SIZE], time[UNITS_SIZE];
	size_t named = 0;

	if (lock->name[0])
		snprintf(list, sizeof(list), "the lock %s", lock->name);
	for (; named < lock->selection.count && strlen(list) + 2 * TITLE_SIZE < sizeof(list);
	     named++) {
		const struct device *device =
			&lock->inventory.devices[lock->selection.indices[named]];

		gpulock_text_append(
			list, sizeof(list), "%s%s", named ? ", " : "",
			gpulock_title_write(gpulock_title_of(&lock->inventory, device), title));
	}
	if (named < lock->selection.count)
		gpulock_text_append(list, sizeof(list), " and %zu more",
				    lock->selection.count - named);
	if (can_write())
		complain("acquired %s after %s", list,
			 gpulock_format_time(time, waited / (100 * MILLISECOND) * 100));
}
