// SPDX-License-Identifier: MIT
/* Time runs across, each card is a row, and each user has a colour. */
#include "schedule/timeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "bench/harness.h"
#include "schedule/figures.h"

#define WIDTH 880
#define LEFT 16
#define PLOT 720
#define LEGEND (LEFT + PLOT + 14)
#define ROW 12
#define HEADING 30
#define PANEL (HEADING + CARDS * ROW + 8)
#define TOP 54
#define HEIGHT (TOP + (int)COUNT_OF(panels) * PANEL + 20)

static const char *const colours[] = { "#6e7b8a", "#1f6fc5", "#2e9468", "#d9600b" };
#define FILLER_COLOUR "#cdb9ee"

static const struct panel {
	const char *title;
	bool limits, fair, filler;
} panels[] = {
	{ "Strict order of arrival", false, false, false },
	{ "With --yield: <tspan fill='#8250df'>filler</tspan> uses idle cards, and gives way",
	  false, false, true },
	{ "With --time instead: jobs that will end in time use the gap", true, false, false },
	{ "With gpulock policy fair too: whoever will have used least goes first", true, true,
	  false },
};

struct canvas {
	FILE *file;
	struct trace *trace;
	struct trace filler;
	int64_t span;
};

/* Each job that declares a limit asks for a quarter more than it takes. */
static void play(struct canvas *canvas, const struct panel *panel)
{
	struct trace *trace = canvas->trace;

	for (struct task *task = trace->tasks; task < trace->tasks + trace->count; task++)
		task->limit = panel->limits ? task->length * 5 / 4 : 0;
	free(canvas->filler.tasks);
	canvas->filler = (struct trace){ 0 };
	if (panel->filler)
		canvas->filler = replay_with_filler(trace, policy_of(panel->fair));
	else
		replay(trace, policy_of(panel->fair));
}

/* Names come from the trace, and may hold anything. */
static void write_text(FILE *file, const char *text)
{
	for (; *text; text++)
		fprintf(file, *text == '<' || *text == '>' || *text == '&' ? "&#%d;" : "%c", *text);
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
				(end - card) * ROW - 1,
				task->filler ? FILLER_COLOUR : colours[task->user]);
	}
}

static void draw_waits(const struct canvas *canvas, int top)
{
	const struct trace *trace = canvas->trace;

	fprintf(canvas->file,
		"<g font-weight='bold'><text x='%d' y='%d'>mean wait</text>"
		"<text x='%d' y='%d' text-anchor='end'>%.1f h</text></g>\n",
		LEGEND, top - 8, WIDTH - LEFT, top - 8, figures_of(trace).mean);
	for (unsigned int user = 0; user < trace->users; user++) {
		int y = top + 16 + 22 * (int)user;
		double sum = 0, count = 0;

		for (const struct task *task = trace->tasks; task < trace->tasks + trace->count;
		     task++) {
			sum += task->user == user ? (double)(task->started - task->submitted) : 0;
			count += task->user == user;
		}
		fprintf(canvas->file, "<g fill='%s'><text x='%d' y='%d'>", colours[user], LEGEND,
			y);
		write_text(canvas->file, trace->names[user]);
		fprintf(canvas->file,
			"</text><text x='%d' y='%d' text-anchor='end'>%.1f h</text></g>\n",
			WIDTH - LEFT, y, sum / MAX(count, 1) / HOUR);
	}
}

static void draw_panel(struct canvas *canvas, const struct panel *panel, int top)
{
	const struct trace *trace = canvas->trace;

	play(canvas, panel);
	fprintf(canvas->file,
		"<text x='%d' y='%d' font-size='14' font-weight='bold'>%s</text>\n"
		"<rect x='%d' y='%d' width='%d' height='%d' fill='#f0f2f5'/>\n",
		LEFT, top - 8, panel->title, LEFT, top, PLOT, CARDS * ROW - 1);
	for (size_t i = 0; i < trace->count; i++)
		draw_job(canvas, &trace->tasks[i], top);
	for (size_t i = 0; i < canvas->filler.count; i++)
		if (canvas->filler.tasks[i].length > canvas->span / PLOT)
			draw_job(canvas, &canvas->filler.tasks[i], top);
	draw_waits(canvas, top);
}

static void draw_arrivals(const struct canvas *canvas)
{
	const struct trace *trace = canvas->trace;

	fprintf(canvas->file,
		"<text x='%d' y='22' font-size='14' font-weight='bold'>"
		"%zu jobs arrive at a machine with %d GPUs</text>\n",
		LEFT, trace->count, CARDS);
	/* Those of a user that would be drawn on top of each other get one mark, and a count. */
	for (size_t first = 0, end; first < trace->count; first = end) {
		const struct task *task = &trace->tasks[first];
		double x = across(canvas, task->submitted);

		for (end = first; end < trace->count && trace->tasks[end].user == task->user &&
				  across(canvas, trace->tasks[end].submitted) < x + 2;)
			end++;
		fprintf(canvas->file, "<path d='M%.1f 32h10l-5 12z' fill='%s'/>\n", x - 5,
			colours[task->user]);
		if (end - first > 1)
			fprintf(canvas->file,
				"<text x='%.1f' y='42' font-size='10' fill='%s'>&#215;%zu</text>\n",
				x + 5, colours[task->user], end - first);
	}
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

	if (!trace->names || trace->users > COUNT_OF(colours))
		die("TIMELINE needs a TRACE of at most %zu users", COUNT_OF(colours));
	canvas.file = fopen(path, "we");
	if (!canvas.file)
		die("cannot write %s", path);
	for (size_t i = 0; i < COUNT_OF(panels); i++) {
		play(&canvas, &panels[i]);
		canvas.span = MAX(canvas.span, last_end_of(trace));
	}
	fprintf(canvas.file,
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' fill='#24292f' "
		"font-family='sans-serif' font-size='12'>\n"
		"<title>The same jobs in strict order, with filler, with backfill, and under "
		"the fair policy</title>\n"
		"<rect width='%d' height='%d' fill='white'/>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	draw_arrivals(&canvas);
	for (size_t i = 0; i < COUNT_OF(panels); i++)
		draw_panel(&canvas, &panels[i], TOP + HEADING + (int)i * PANEL);
	draw_hours(&canvas);
	fputs("</svg>\n", canvas.file);
	must(!fclose(canvas.file));
	free(canvas.filler.tasks);
}
