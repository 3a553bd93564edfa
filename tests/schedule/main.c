// SPDX-License-Identifier: MIT
/* Usage: schedule [TRACE.csv]. docs/performance.md explains SEED, SEEDS, LIVE and TIMELINE. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "bench/harness.h"
#include "schedule/figures.h"
#include "schedule/live.h"
#include "schedule/timeline.h"

#define MOST_SEEDS 1000

enum contestant {
	ARRIVAL,
	MODEL,
	FAIR,
	CONTESTANTS
};

static const struct {
	unsigned int percent;
	const char *name;
} limits[] = { { 0, "none" }, { 50, "half" }, { 100, "all" } };

/* The users' names last until the next call. */
static struct trace read_trace(const char *path)
{
	static char *text;
	static size_t size;
	FILE *file = fopen(path, "re");
	struct trace trace;
	const char *error;
	size_t line;

	if (!file || getdelim(&text, &size, '\0', file) < 0)
		die("cannot read %s, or it is empty", path);
	if (!feof(file))
		die("%s is not plain text; save it as CSV in UTF-8", path);
	fclose(file);
	error = trace_parse(text, &trace, &line);
	if (error)
		die("%s, line %zu: %s", path, line, error);
	return trace;
}

static void compete(struct trace *trace, struct figures figures[CONTESTANTS])
{
	replay(trace, policy_of(false));
	figures[ARRIVAL] = figures_of(trace);
	replay_model(trace);
	figures[MODEL] = figures_of(trace);
	replay(trace, policy_of(true));
	figures[FAIR] = figures_of(trace);
}

/* Where nobody waits, neither is better. */
static double ratio(double ours, double theirs)
{
	return ours == theirs ? 1 : ours / theirs;
}

static double growth(double before, double after)
{
	return 100 * (ratio(after, before) - 1);
}

/* Each pair is without filler and with it. */
struct filling {
	double busy[2]; /* in percent, from the first arrival to the last end */
	double mean[2]; /* the wait of the trace's jobs */
	size_t runs;
};

static struct filling filling_of(struct trace *trace, bool fair)
{
	struct filling filling = { 0 };
	struct trace runs = { 0 };

	for (int with = 0; with < 2; with++) {
		if (with)
			runs = replay_with_filler(trace, policy_of(fair));
		else
			replay(trace, policy_of(fair));
		filling.mean[with] = figures_of(trace).mean;
		filling.busy[with] = 100 * (work_of(trace) + work_of(&runs)) / CARDS * HOUR /
				     (double)(last_end_of(trace) - trace->tasks->submitted);
	}
	filling.runs = runs.count;
	free(runs.tasks);
	return filling;
}

static void print_comparison(struct trace *trace, uint64_t seed)
{
	static const char *const names[] = { "arrival", "model", "fair" };
	struct figures figures[CONTESTANTS];

	printf("%zu jobs by %u users on %d cards. Waits are in hours, and idle time in "
	       "card-hours.\n\n",
	       trace->count, trace->users, CARDS);
	figures_print_heading("limits");
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		trace_declare(trace, limits[i].percent, seed);
		compete(trace, figures);
		for (enum contestant c = 0; c < CONTESTANTS; c++)
			figures_print(limits[i].name, names[c], figures[c]);
	}
}

static void print_filler(struct trace *trace, uint64_t seed)
{
	printf("\nWithout and with endless `run --yield` filler, which takes %d s to give way.\n\n",
	       (int)(FILLER_ENDING / 1000));
	puts("| limits | policy  | busy without | busy with | mean wait without | mean wait with "
	     "|  change | filler's runs |\n"
	     "| ------ | ------- | -----------: | --------: | ----------------: | -------------: "
	     "| ------: | ------------: |");
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		trace_declare(trace, limits[i].percent, seed);
		for (int fair = 0; fair < 2; fair++) {
			struct filling f = filling_of(trace, fair);

			printf("| %-6s | %-7s | %11.1f%% | %8.2f%% | %17.2f | %14.2f | %+6.2f%% | "
			       "%13zu |\n",
			       limits[i].name, fair ? "fair" : "arrival", f.busy[0], f.busy[1],
			       f.mean[0], f.mean[1], growth(f.mean[0], f.mean[1]), f.runs);
		}
	}
}

static void print_range(double *values, size_t count)
{
	char text[64];

	qsort(values, count, sizeof(*values), by_value);
	snprintf(text, sizeof(text), "%.2f (%.2f to %.2f)", values[(count - 1) / 2], values[0],
		 values[count - 1]);
	printf("| %-24s ", text);
}

/* A seed chooses who declares what limit and, without a file, the jobs too. */
static void print_spread(const char *path, size_t seeds)
{
	printf("`fair` as a multiple of the others: the median and the range over %zu seeds.\n\n",
	       seeds);
	puts("| limits | mean wait, to arrival    | mean wait, to model      | "
	     "worst 8-card, to arrival |\n"
	     "| ------ | ------------------------ | ------------------------ | "
	     "------------------------ |");
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		double ratios[3][MOST_SEEDS];

		for (size_t seed = 1; seed <= seeds; seed++) {
			struct trace trace = path ? read_trace(path) : trace_invent(seed);
			struct figures figures[CONTESTANTS];

			trace_declare(&trace, limits[i].percent, seed);
			compete(&trace, figures);
			ratios[0][seed - 1] = ratio(figures[FAIR].mean, figures[ARRIVAL].mean);
			ratios[1][seed - 1] = ratio(figures[FAIR].mean, figures[MODEL].mean);
			ratios[2][seed - 1] = ratio(figures[FAIR].worst, figures[ARRIVAL].worst);
			free(trace.tasks);
		}
		printf("| %-6s ", limits[i].name);
		for (size_t column = 0; column < COUNT_OF(ratios); column++)
			print_range(ratios[column], seeds);
		puts("|");
	}
}

/* A few seconds can change who goes first. This is how much that does by itself, with no filler. */
static double mean_wait_if_slower(struct trace *trace, bool fair, uint64_t seed)
{
	for (size_t i = 0; i < trace->count; i++)
		trace->tasks[i].length += draw(&seed, FILLER_ENDING);
	replay(trace, policy_of(fair));
	return figures_of(trace).mean;
}

static void print_filler_spread(const char *path, size_t seeds)
{
	printf("\nWith endless filler, in percent. The control has none, but its jobs take up to "
	       "%d s "
	       "longer.\n\n",
	       (int)(FILLER_ENDING / 1000));
	puts("| limits | policy  | least busy | change in mean wait | for one seed             | "
	     "for one seed, in control |\n"
	     "| ------ | ------- | ---------: | ------------------: | ------------------------ | "
	     "------------------------ |");
	for (size_t row = 0; row < 2 * COUNT_OF(limits); row++) {
		double busy = 100, sums[2] = { 0 }, changes[MOST_SEEDS], controls[MOST_SEEDS];
		bool fair = row % 2;

		for (size_t seed = 1; seed <= seeds; seed++) {
			struct trace trace = path ? read_trace(path) : trace_invent(seed);
			struct filling filling;

			trace_declare(&trace, limits[row / 2].percent, seed);
			filling = filling_of(&trace, fair);
			busy = MIN(busy, filling.busy[1]);
			sums[0] += filling.mean[0];
			sums[1] += filling.mean[1];
			changes[seed - 1] = growth(filling.mean[0], filling.mean[1]);
			controls[seed - 1] =
				growth(filling.mean[0], mean_wait_if_slower(&trace, fair, seed));
			free(trace.tasks);
		}
		printf("| %-6s | %-7s | %10.2f | %+19.2f ", limits[row / 2].name,
		       fair ? "fair" : "arrival", busy, growth(sums[0], sums[1]));
		print_range(changes, seeds);
		print_range(controls, seeds);
		puts("|");
	}
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static uint64_t number(const char *name, uint64_t least, uint64_t most)
{
	const char *text = variable(name);
	uint64_t value = 1;

	if (text && (!gpulock_text_number(&text, 10, most, &value) || *text || value < least))
		die("%s must be a number from %llu to %llu", name, (unsigned long long)least,
		    (unsigned long long)most);
	return value;
}

static struct trace stretch_of(struct trace trace, const char *text)
{
	uint64_t first, last;

	if (!gpulock_text_number(&text, 10, trace.count, &first) || *text++ != '-' ||
	    !gpulock_text_number(&text, 10, trace.count, &last) || *text || !first || last < first)
		die("LIVE must be FIRST-LAST, counting the jobs from 1 to %zu", trace.count);
	return (struct trace){ trace.tasks + first - 1, last - first + 1, trace.users,
			       trace.names };
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : NULL;
	uint64_t seed = number("SEED", 0, UINT32_MAX);
	struct trace trace = path ? read_trace(path) : trace_invent(seed);

	if (variable("TIMELINE")) {
		timeline_draw(variable("TIMELINE"), &trace);
	} else if (variable("LIVE")) {
		trace_declare(&trace, 50, seed);
		live_compare(stretch_of(trace, variable("LIVE")), variable("GPULOCK"));
	} else if (variable("SEEDS")) {
		size_t seeds = number("SEEDS", 1, MOST_SEEDS);

		print_spread(path, seeds);
		print_filler_spread(path, seeds);
	} else {
		print_comparison(&trace, seed);
		print_filler(&trace, seed);
	}
	free(trace.tasks);
	return 0;
}
