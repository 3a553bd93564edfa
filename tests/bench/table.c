// SPDX-License-Identifier: MIT
#include "bench/table.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"

#define CELL_SIZE 80
#define RATIO SUBJECTS /* the last column of the comparison */
#define COLUMNS (RATIO + 1)

static struct row {
	bool is_heading;
	char title[CELL_SIZE], cells[COLUMNS][CELL_SIZE];
	double values[COLUMNS];
} rows[128];

static struct row *last, *heading;

void samples_add(struct samples *samples, double value)
{
	must(!array_append(samples->values, samples->count, value));
}

static int by_value(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
}

double samples_percentile(struct samples *samples, unsigned int percent)
{
	must(samples->count);
	qsort(samples->values, samples->count, sizeof(double), by_value);
	return samples->values[(samples->count * percent + 99) / 100 - 1];
}

void samples_clear(struct samples *samples)
{
	free(samples->values);
	*samples = (struct samples){ 0 };
}

void table_row(const char *format, ...)
{
	va_list args;

	last = last ? last + 1 : rows;
	must(last < rows + COUNT_OF(rows));
	va_start(args, format);
	vsnprintf(last->title, CELL_SIZE, format, args);
	va_end(args);
}

void table_begin(const char *const *headings)
{
	table_row("%s", *headings++);
	heading = last;
	heading->is_heading = true;
	for (int column = 0; column < COLUMNS && headings[column]; column++)
		snprintf(heading->cells[column], CELL_SIZE, "%s", headings[column]);
}

static void append_number(char *cell, const char *before, double value)
{
	int decimals = !(value < 100) || value == (int)value ? 0 : value >= 10 ? 1 : 2;

	if (isfinite(value))
		gpulock_text_append(cell, CELL_SIZE, "%s%.*f", before, decimals, value);
	else if (!cell[0])
		gpulock_text_append(cell, CELL_SIZE, "gave up");
}

void table_value(unsigned int column, double value)
{
	last->values[column] = value;
	append_number(last->cells[column], "", value);
}

void table_pair(unsigned int column, double median, double tail)
{
	table_value(column, median);
	append_number(last->cells[column], " / ", tail);
}

void table_median(unsigned int column, struct samples *samples)
{
	table_value(column, samples_percentile(samples, 50));
	samples_clear(samples);
}

void table_samples(struct samples samples[SUBJECTS])
{
	for (enum subject s = 0; s < SUBJECTS; s++) {
		if (samples[s].count)
			table_pair(s, samples_percentile(&samples[s], 50),
				   samples_percentile(&samples[s], 99));
		samples_clear(&samples[s]);
	}
}

void table_multiple(enum subject of)
{
	if (last->cells[of][0] && isfinite(last->values[of]))
		snprintf(last->cells[RATIO], CELL_SIZE, "%.2fx %.16s",
			 last->values[OURS] / last->values[of], heading->cells[of]);
}

/* The title is column -1. */
static const char *text_at(const struct row *row, int column)
{
	return column < 0 ? row->title : row->cells[column];
}

/* A NULL row is the rule under the heading. */
static void print_row(const struct row *first, const struct row *end, const struct row *row)
{
	for (int column = -1; column < COLUMNS && (column < 0 || first->cells[column][0]);
	     column++) {
		char rule[CELL_SIZE] = "";
		size_t width = 0;

		for (const struct row *other = first; other < end; other++)
			width = MAX(width, strlen(text_at(other, column)));
		memset(rule, '-', width);
		printf("| %-*s ", (int)width, row ? text_at(row, column) : rule);
	}
	puts("|");
}

void table_print(void)
{
	for (const struct row *first = rows, *end; first <= last; first = end) {
		for (end = first + 1; end <= last && !end->is_heading;)
			end++;
		print_row(first, end, first);
		print_row(first, end, NULL);
		for (const struct row *row = first + 1; row < end; row++)
			print_row(first, end, row);
		putchar('\n');
	}
}
