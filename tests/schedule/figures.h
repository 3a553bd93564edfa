/* SPDX-License-Identifier: MIT */
/* What the jobs of a trace went through, once they have all started. */
#ifndef TESTS_SCHEDULE_FIGURES_H
#define TESTS_SCHEDULE_FIGURES_H

#include "schedule/replay.h"

/* Waits, in hours. */
struct figures {
	double mean, p95;
	double per_user; /* the mean of each user's mean */
	double worst; /* of the jobs that take every card */
	double idle; /* card-hours, while some job waited */
};

struct figures figures_of(const struct trace *trace);
int64_t last_end_of(const struct trace *trace);
/* The card-hours that its jobs ran for. */
double work_of(const struct trace *trace);

/* As a Markdown table, whose first column is the caller's. */
void figures_print_heading(const char *first);
void figures_print(const char *first, const char *policy, struct figures figures);

/* Compares doubles, for qsort(). */
int by_value(const void *first, const void *second);

#endif
