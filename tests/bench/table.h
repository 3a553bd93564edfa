/* SPDX-License-Identifier: MIT */
/* Samples, and the tables that they end up in. */
#ifndef TESTS_BENCH_TABLE_H
#define TESTS_BENCH_TABLE_H

#include "bench/bench.h"

/* Starts zeroed. */
struct samples {
	double *values;
	size_t count;
};

void samples_add(struct samples *samples, double value);
/* By nearest rank. */
double samples_percentile(struct samples *samples, unsigned int percent);
void samples_clear(struct samples *samples);

/* Starts a table. The list ends in NULL, and its first heading is over the titles. */
void table_begin(const char *const *headings);
/* Starts a row. The calls below fill in the latest. */
void table_row(const char *format, ...) PRINTF_LIKE(1, 2);
void table_value(unsigned int column, double value);
void table_pair(unsigned int column, double median, double tail);
/* Clears the samples. */
void table_median(unsigned int column, struct samples *samples);
/* The median and 99th percentile of each subject that has samples, which are then cleared. */
void table_samples(struct samples samples[SUBJECTS]);

/* Our figure as a multiple of another, if that was measured. */
void table_multiple(enum subject of);

/* As Markdown. */
void table_print(void);

#endif
