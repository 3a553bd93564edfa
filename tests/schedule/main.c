// SPDX-License-Identifier: MIT
/* Usage: schedule [TRACE.csv]. Prints what each policy makes of the jobs. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/harness.h"
#include "schedule/replay.h"

static int by_value(const void *first, const void *second)
{
	return (*(const double *)first > *(const double *)second) -
	       (*(const double *)first < *(const double *)second);
}

static double hours(int64_t time)
{
	return (double)time / HOUR;
}

/* The card-hours for which a card was idle while some job waited. */
static double idle_while_waiting(const struct trace *trace)
{
	double idle = 0;
	int64_t from = 0, to = 0;

	for (size_t i = 0; i <= trace->count; i++) {
		if (i < trace->count && trace->tasks[i].submitted <= to) {
			to = MAX(to, trace->tasks[i].started);
			continue;
		}
		idle += hours(to - from) * CARDS;
		for (const struct task *task = trace->tasks; to > from && task < trace->tasks + i;
		     task++)
			idle -= hours(MAX(MIN(task->started + task->length, to) -
						  MAX(task->started, from),
					  0)) *
				task->gpus;
		if (i < trace->count) {
			from = trace->tasks[i].submitted;
			to = trace->tasks[i].started;
		}
	}
	return idle;
}

static void print_row(const struct trace *trace, unsigned int percent, const char *name)
{
	double *waits = calloc(trace->count, sizeof(double)), mean = 0, worst = 0, by_user = 0;
	struct {
		double sum, count;
	} *users = calloc(trace->users, sizeof(*users));

	must(waits && users);
	for (size_t i = 0; i < trace->count; i++) {
		const struct task *task = &trace->tasks[i];

		waits[i] = hours(task->started - task->submitted);
		mean += waits[i] / (double)trace->count;
		worst = task->gpus == CARDS ? MAX(worst, waits[i]) : worst;
		users[task->user].sum += waits[i];
		users[task->user].count++;
	}
	for (unsigned int i = 0; i < trace->users; i++)
		by_user += users[i].sum / MAX(users[i].count, 1) / trace->users;
	qsort(waits, trace->count, sizeof(double), by_value);
	printf("| %5u%% | %-7s | %9.2f | %7.2f | %13.2f | %12.2f | %18.0f |\n", percent, name, mean,
	       waits[(trace->count * 95 + 99) / 100 - 1], by_user, worst,
	       idle_while_waiting(trace));
	free(waits);
	free(users);
}

static struct trace read_trace(const char *path)
{
	FILE *file = fopen(path, "re");
	struct trace trace;
	const char *error;
	size_t size = 0, line;
	char *text = NULL;

	if (!file || getdelim(&text, &size, '\0', file) < 0)
		die("cannot read %s, or it is empty", path);
	if (!feof(file))
		die("%s is not plain text; save it as CSV in UTF-8", path);
	fclose(file);
	error = trace_parse(text, &trace, &line);
	if (error)
		die("%s, line %zu: %s", path, line, error);
	free(text);
	return trace;
}

int main(int argc, char **argv)
{
	const char *chosen = getenv("SEED");
	uint64_t seed = chosen ? strtoull(chosen, NULL, 10) : 1;
	struct trace trace = argc > 1 ? read_trace(argv[1]) : trace_invent(seed);

	printf("%zu jobs by %u users on %d cards. Waits are in hours, and idle time in "
	       "card-hours.\n\n",
	       trace.count, trace.users, CARDS);
	puts("| limits | policy  | mean wait |     p95 | mean per user | worst 8-card | idle while "
	     "waiting |\n"
	     "| -----: | ------- | --------: | ------: | ------------: | -----------: | "
	     "-----------------: |");
	for (unsigned int percent = 0; percent <= 100; percent += 50) {
		trace_declare(&trace, percent, seed);
		replay(&trace, (struct policy){ 0 });
		print_row(&trace, percent, "arrival");
		replay_model(&trace);
		print_row(&trace, percent, "model");
		replay(&trace, (struct policy){ true, DEFAULT_PATIENCE_MS });
		print_row(&trace, percent, "fair");
	}
	free(trace.tasks);
	return 0;
}
