// SPDX-License-Identifier: MIT
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "command.h"
#include "top/sampler.h"
#include "top/screen.h"

static const char help[] =
	"Usage: gpulock top [-i TIME]\n"
	"Show who holds each GPU, who is next and who else uses it, live.\n\n"
	"  -i, --interval TIME  between updates, from 100ms to 1m (default 1s)\n"
	"  -h, --help           show this help\n\n"
	"Keys: q quits; + and - lengthen and shorten the interval; the arrows scroll.\n";

static const int64_t intervals[] = { 100, 250, 500, 1000, 2000, 5000, 10000, 30000, 60000 };
#define LONGEST (COUNT_OF(intervals) - 1)

struct top {
	struct snapshot *snapshot;
	int64_t interval_ms;
	int offset;
	bool quit;
};

static int64_t parse_interval(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int64_t interval_ms = 1000;

	while (next_setting(argc, argv, help, "i:h", options) != -1) {
		if (gpulock_parse_time(optarg, &interval_ms))
			command_exit(trouble());
		if (interval_ms < intervals[0] || interval_ms > intervals[LONGEST])
			die("the interval must be from 100ms to 1m, not '%s'", optarg);
	}
	return interval_ms;
}

static void step_interval(struct top *top, bool longer)
{
	size_t step = longer ? 0 : LONGEST;

	while (longer && step < LONGEST && intervals[step] <= top->interval_ms)
		step++;
	while (!longer && step > 0 && intervals[step] >= top->interval_ms)
		step--;
	top->interval_ms = intervals[step];
	sampler_set_interval(top->interval_ms * MILLISECOND);
}

static void handle_key(struct top *top, int key)
{
	if (key == 'q' || key == 'Q')
		top->quit = true;
	else if (key == '+' || key == '=' || key == '-')
		step_interval(top, key != '-');
	else if (key == KEY_UP || key == KEY_DOWN)
		top->offset += key == KEY_UP ? -1 : 1;
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		top->offset += (key == KEY_PPAGE ? -1 : 1) * MAX(LINES - 3, 1);
}

static int take_news(struct top *top)
{
	struct snapshot *snapshot;
	int error = sampler_take(&snapshot);

	if (!snapshot)
		return error;
	gpulock_snapshot_free(top->snapshot);
	top->snapshot = snapshot;
	gauges_record(snapshot);
	return 0;
}

static int show(struct top *top, int news)
{
	struct pollfd events[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				   { .fd = news, .events = POLLIN } };
	sigset_t resize, usual;
	int error = 0;

	/* Let in only during the wait, a resize cannot slip by between getch() and it. */
	sigemptyset(&resize);
	sigaddset(&resize, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &resize, &usual);
	while (!error && !top->quit) {
		screen_draw(top->snapshot, top->interval_ms, &top->offset);
		if (ppoll(events, COUNT_OF(events), NULL, &usual) > 0 &&
		    events[0].revents & ~POLLIN)
			break; /* the terminal has gone */
		for (int key; (key = getch()) != ERR;)
			handle_key(top, key);
		error = take_news(top);
	}
	return error;
}

int main(int argc, char **argv)
{
	static struct top top;
	int result;

	gpulock_user_lookup = users_ask_system;
	argv[0] = "top";
	top.interval_ms = parse_interval(argc, argv);
	screen_open();
	result = sampler_start(top.interval_ms * MILLISECOND);
	if (result >= 0)
		result = show(&top, result);
	screen_close();
	return result ? trouble() : 0;
}
