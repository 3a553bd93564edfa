// SPDX-License-Identifier: MIT
/* The mixed load as a picture: time runs across, and each device is a band of four quarters. */
#include <stdio.h>
#include <string.h>

#include "bench/job.h"

#define WIDTH 880
#define LEFT 70
#define PLOT (WIDTH - LEFT - 24)
#define QUARTER 7
#define BAND (4 * QUARTER + 5)
#define WAIT_LINE 16
#define PANEL (26 + DEVICES * BAND + 3 * WAIT_LINE + 12)
#define TOP 44
#define HEIGHT (TOP + 2 * PANEL + 22)

static const struct {
	const char *name, *colour;
} kinds[] = {
	[JOB_TEST] = { "test, a quarter of a device", "#b9c4d0" },
	[JOB_PAIR] = { "two-device job", "#1f6fc5" },
	[JOB_BENCHMARK] = { "exclusive benchmark", "#d9600b" },
};

struct canvas {
	FILE *file;
	int64_t origin, span;
	int64_t free_from[DEVICES][4]; /* for each quarter */
};

static double across(const struct canvas *canvas, int64_t time)
{
	return LEFT + PLOT * (double)(time - canvas->origin) / (double)canvas->span;
}

static void draw_box(FILE *file, double x, int y, double width, int height, enum job_kind kind)
{
	fprintf(file, "<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>\n", x, y, width,
		height, kinds[kind].colour);
}

static void draw_job(struct canvas *canvas, const struct job *job, int device, int top)
{
	double x = across(canvas, job->started), width = across(canvas, job->ended) - x - 1;
	int quarter = 0;

	if (job->kind != JOB_TEST) {
		draw_box(canvas->file, x, top, width, 4 * QUARTER - 1, job->kind);
		return;
	}
	while (quarter < 4 && canvas->free_from[device][quarter] > job->started)
		quarter++;
	must(quarter < 4);
	canvas->free_from[device][quarter] = job->ended;
	draw_box(canvas->file, x, top + quarter * QUARTER, width, QUARTER - 1, job->kind);
}

static void draw_wait(const struct canvas *canvas, const struct job *job, int y)
{
	double from = across(canvas, job->asked), to = across(canvas, job->started);

	fprintf(canvas->file, "<path d='M%.1f %dv8m0-4H%.1fm0-4v8' stroke='%s' fill='none'/>\n",
		from, y - 8, to, kinds[job->kind].colour);
	fprintf(canvas->file,
		"<text x='%.1f' y='%d' fill='%s' text-anchor='end'>waits %.2f s</text>\n", from - 5,
		y, kinds[job->kind].colour, (double)(job->started - job->asked) / SECOND);
}

/* The job that started next after `time`, or NULL. */
static const struct job *next_job(const struct log *log, int64_t time)
{
	const struct job *next = NULL;

	for (const struct job *job = log->jobs; job < log->jobs + log->count; job++)
		if (job->started > time && (!next || job->started < next->started))
			next = job;
	return next;
}

static void draw_panel(FILE *file, const char *title, const struct log *log, int64_t span, int top)
{
	struct canvas canvas = { .file = file, .origin = log->jobs[0].asked, .span = span };
	int bands = top + 26, waits = bands + DEVICES * BAND - 4;

	fprintf(file, "<text x='12' y='%d' font-size='14' font-weight='bold'>%s</text>\n", top + 16,
		title);
	fprintf(file, "<text x='%d' y='%d' text-anchor='end'>all done in %.2f s</text>\n",
		LEFT + PLOT, top + 16, (double)log_span(log) / SECOND);
	for (int device = 0; device < DEVICES; device++)
		fprintf(file, "<text x='12' y='%d'>device %d</text>\n", bands + device * BAND + 18,
			device);
	for (const struct job *job = next_job(log, 0); job; job = next_job(log, job->started))
		for (int device = 0; device < DEVICES; device++)
			if (job->devices >> device & 1)
				draw_job(&canvas, job, device, bands + device * BAND);
	for (const struct job *job = log->jobs; job < log->jobs + log->count; job++)
		if (job->kind != JOB_TEST)
			draw_wait(&canvas, job, waits += WAIT_LINE);
}

static void draw_frame(FILE *file, int64_t span)
{
	struct canvas canvas = { .span = span };
	int x = LEFT;

	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' fill='#24292f' "
		"font-family='sans-serif' font-size='12'>\n"
		"<title>One mixed load on four devices, under gpulock and under flock</title>\n"
		"<rect width='%d' height='%d' fill='white'/>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	for (enum job_kind kind = 0; kind < COUNT_OF(kinds); kind++) {
		draw_box(file, x, 16, 18, 12, kind);
		fprintf(file, "<text x='%d' y='26'>%s</text>\n", x + 24, kinds[kind].name);
		x += 50 + 7 * (int)strlen(kinds[kind].name);
	}
	for (int second = 0; second * SECOND <= span; second++)
		fprintf(file,
			"<path d='M%.1f %dV%d' stroke='#e4e8ec'/>"
			"<text x='%.1f' y='%d' text-anchor='middle'>%d s</text>\n",
			across(&canvas, second * SECOND), TOP + 22, HEIGHT - 26,
			across(&canvas, second * SECOND), HEIGHT - 12, second);
}

void timeline_draw(const char *path, const struct log *ours, const struct log *flock)
{
	int64_t span = MAX(log_span(ours), log_span(flock));
	FILE *file = fopen(path, "we");

	must(file);
	draw_frame(file, span);
	draw_panel(file, "gpulock run", ours, span, TOP);
	draw_panel(file, "flock -s and flock -x", flock, span, TOP + PANEL);
	fputs("</svg>\n", file);
	must(!fclose(file));
}
