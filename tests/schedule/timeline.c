// SPDX-License-Identifier: MIT
/* Time runs across, each card is a row, and each user has a colour. */
#include "schedule/timeline.h"

#include <stdio.h>

#include "bench/harness.h"
#include "schedule/figures.h"

#define WIDTH 880
#define LEFT 16
#define PLOT 690
#define ROW 12
#define HEADING 30
#define PANEL (HEADING + CARDS * ROW + 8)
#define TOP 62
#define HEIGHT (TOP + (int)COUNT_OF(panels) * PANEL + 20)

static const char *const colours[] = { "#6e7b8a", "#1f6fc5", "#2e9468", "#d9600b" };

static const struct panel {
	const char *title;
	bool limits, fair;
} panels[] = {
	{ "Strict order of arrival", false, false },
	{ "With --time: jobs that will end in time use the gap", true, false },
	{ "With gpulock policy fair too: whoever will have used least goes first", true, true },
};

struct canvas {
	FILE *file;
	struct trace *trace;
	int64_t span;
};

/* Each job that declares a limit asks for a quarter more than it takes. Returns the last end. */
static int64_t play(struct trace *trace, const struct panel *panel)
{
	int64_t end = 0;

	for (struct task *task = trace->tasks; task < trace->tasks + trace->count; task++)
		task->limit = panel->limits ? task->length * 5 / 4 : 0;
	replay(trace, (struct policy){ panel->fair, DEFAULT_PATIENCE_MS, 0 });
	for (struct task *task = trace->tasks; task < trace->tasks + trace->count; task++)
		end = MAX(end, task->started + task->length);
	return end;
}

static double across(const struct canvas *canvas, int64_t time)
{
	return LEFT + PLOT * (double)time / (double)canvas->span;
}

/* Cards that are next to each other make one box. */
static void draw_job(const struct canvas *canvas, const struct task *task, int top)
{
	double x = across(canvas, task->started);

	for (int card = 0, end; card < CARDS; card = end + 1) {
		for (end = card; task->cards >> end & 1;)
			end++;
		if (end > card)
			fprintf(canvas->file,
				"<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>\n", x,
				top + card * ROW,
				MAX(across(canvas, task->started + task->length) - x - 1, 1),
				(end - card) * ROW - 1, colours[task->user]);
	}
}

static void draw_waits(const struct canvas *canvas, int top)
{
	const struct trace *trace = canvas->trace;

	fprintf(canvas->file,
		"<text x='%d' y='%d' text-anchor='end' font-weight='bold'>mean wait %.1f "
		"h</text>\n",
		WIDTH - LEFT, top - 8, figures_of(trace).mean);
	for (unsigned int user = 0; user < trace->users; user++) {
		double sum = 0, count = 0;

		for (const struct task *task = trace->tasks; task < trace->tasks + trace->count;
		     task++) {
			sum += task->user == user ? (double)(task->started - task->submitted) : 0;
			count += task->user == user;
		}
		fprintf(canvas->file,
			"<text x='%d' y='%d' text-anchor='end' fill='%s'>user %u waits %.1f "
			"h</text>\n",
			WIDTH - LEFT, top + 16 + 22 * (int)user, colours[user], user + 1,
			sum / MAX(count, 1) / HOUR);
	}
}

static void draw_panel(const struct canvas *canvas, const struct panel *panel, int top)
{
	const struct trace *trace = canvas->trace;

	play(canvas->trace, panel);
	fprintf(canvas->file,
		"<text x='%d' y='%d' font-size='14' font-weight='bold'>%s</text>\n"
		"<rect x='%d' y='%d' width='%d' height='%d' fill='#f0f2f5'/>\n",
		LEFT, top - 8, panel->title, LEFT, top, PLOT, CARDS * ROW - 1);
	for (size_t i = 0; i < trace->count; i++)
		draw_job(canvas, &trace->tasks[i], top);
	draw_waits(canvas, top);
}

static void draw_arrivals(const struct canvas *canvas)
{
	const struct trace *trace = canvas->trace;

	fprintf(canvas->file,
		"<text x='%d' y='22' font-size='14' font-weight='bold'>"
		"%zu jobs arrive at a machine with %d GPUs</text>\n",
		LEFT, trace->count, CARDS);
	for (const struct task *task = trace->tasks; task < trace->tasks + trace->count; task++)
		fprintf(canvas->file, "<path d='M%.1f 32h10l-5 12z' fill='%s'/>\n",
			across(canvas, task->submitted) - 5, colours[task->user]);
}

static void draw_hours(const struct canvas *canvas)
{
	for (int64_t time = 0; time <= canvas->span; time += (canvas->span / HOUR / 16 + 1) * HOUR)
		fprintf(canvas->file,
			"<path d='M%.1f %dv5' stroke='#6e7b8a'/>"
			"<text x='%.1f' y='%d' text-anchor='middle'>%d h</text>\n",
			across(canvas, time), HEIGHT - 28, across(canvas, time), HEIGHT - 9,
			(int)(time / HOUR));
}

void timeline_draw(const char *path, struct trace *trace)
{
	struct canvas canvas = { .trace = trace };

	if (trace->users > COUNT_OF(colours))
		die("TIMELINE has colours for %zu users", COUNT_OF(colours));
	canvas.file = fopen(path, "we");
	if (!canvas.file)
		die("cannot write %s", path);
	for (size_t i = 0; i < COUNT_OF(panels); i++) {
		int64_t end = play(trace, &panels[i]);

		canvas.span = MAX(canvas.span, end);
	}
	fprintf(canvas.file,
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' fill='#24292f' "
		"font-family='sans-serif' font-size='12'>\n"
		"<title>The same jobs in strict order, with backfill, and under the fair "
		"policy</title>\n"
		"<rect width='%d' height='%d' fill='white'/>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	draw_arrivals(&canvas);
	for (size_t i = 0; i < COUNT_OF(panels); i++)
		draw_panel(&canvas, &panels[i], TOP + HEADING + (int)i * PANEL);
	draw_hours(&canvas);
	fputs("</svg>\n", canvas.file);
	must(!fclose(canvas.file));
}
