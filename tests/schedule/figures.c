// SPDX-License-Identifier: MIT
#include "schedule/figures.h"

#include <stdio.h>
#include <stdlib.h>

#include "bench/harness.h"

int by_value(const void *first, const void *second)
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

struct figures figures_of(const struct trace *trace)
{
	double *waits = calloc(trace->count, sizeof(double));
	struct figures figures = { .idle = idle_while_waiting(trace) };
	struct {
		double sum, count;
	} *users = calloc(trace->users, sizeof(*users));
	unsigned int active = 0;

	must(waits && users);
	for (size_t i = 0; i < trace->count; i++) {
		const struct task *task = &trace->tasks[i];

		waits[i] = hours(task->started - task->submitted);
		figures.mean += waits[i] / (double)trace->count;
		if (task->gpus == CARDS)
			figures.worst = MAX(figures.worst, waits[i]);
		users[task->user].sum += waits[i];
		users[task->user].count++;
	}
	for (unsigned int i = 0; i < trace->users; i++) {
		figures.per_user += users[i].sum / MAX(users[i].count, 1);
		active += users[i].count > 0;
	}
	figures.per_user /= MAX(active, 1);
	qsort(waits, trace->count, sizeof(double), by_value);
	figures.p95 = waits[(trace->count * 95 + 99) / 100 - 1];
	free(waits);
	free(users);
	return figures;
}

int64_t last_end_of(const struct trace *trace)
{
	int64_t end = 0;

	for (const struct task *task = trace->tasks; task < trace->tasks + trace->count; task++)
		end = MAX(end, task->started + task->length);
	return end;
}

double work_of(const struct trace *trace)
{
	double work = 0;

	for (const struct task *task = trace->tasks; task < trace->tasks + trace->count; task++)
		work += hours(task->length) * task->gpus;
	return work;
}

void figures_print_heading(const char *first)
{
	printf("| %-10s | policy  | mean wait |     p95 | mean per user | worst 8-card | "
	       "idle while waiting |\n",
	       first);
	puts("| ---------- | ------- | --------: | ------: | ------------: | -----------: | "
	     "-----------------: |");
}

void figures_print(const char *first, const char *policy, struct figures figures)
{
	printf("| %-10s | %-7s | %9.2f | %7.2f | %13.2f | %12.2f | %18.0f |\n", first, policy,
	       figures.mean, figures.p95, figures.per_user, figures.worst, figures.idle);
}
