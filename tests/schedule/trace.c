// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"
#include "bench/harness.h"
#include "schedule/replay.h"

#define BOM "\xef\xbb\xbf"

static void add(struct trace *trace, struct task task)
{
	must(!array_append(trace->tasks, trace->count, task));
	trace->users = MAX(trace->users, task.user + 1);
}

/* `cards` keeps ties in the order in which they were listed. */
static int by_submission(const void *first, const void *second)
{
	const struct task *a = first, *b = second;

	if (a->submitted != b->submitted)
		return a->submitted < b->submitted ? -1 : 1;
	return a->cards < b->cards ? -1 : 1;
}

static void sort(struct trace *trace)
{
	for (size_t i = 0; i < trace->count; i++)
		trace->tasks[i].cards = (unsigned int)i;
	qsort(trace->tasks, trace->count, sizeof(struct task), by_submission);
}

enum {
	SUBMITTED,
	USER,
	GPUS,
	LENGTH,
	COLUMNS
};

static const char *const headings[COLUMNS] = { "submit_s", "user", "gpus", "duration_s" };

struct csv {
	char *at;
	char separator;
	size_t line;
	bool has_headings;
	size_t places[COLUMNS]; /* of each column in a row */
};

/* Cuts out the next field. One in quotes may hold separators and line ends. */
static char *next_field(struct csv *csv, bool *last)
{
	char *field = csv->at, *out = field, *at = field + strspn(field, " ");
	bool quoted = *at == '"', inside = false;

	for (; *at && (inside || (*at != csv->separator && !strchr("\r\n", *at))); at++) {
		if (quoted && *at == '"')
			inside = !inside;
		else
			*out++ = *at;
		csv->line += *at == '\n';
	}
	*last = *at != csv->separator;
	csv->at = at + (strncmp(at, "\r\n", 2) ? *at != '\0' : 2);
	*out = '\0';
	return gpulock_text_trim(field);
}

/*
 * Picks the columns' values out of the next row, and notes the places of any headings in it.
 * Returns the number of fields, not counting blank ones at the end.
 */
static size_t next_row(struct csv *csv, const char *values[COLUMNS], size_t places[COLUMNS])
{
	size_t width = 0;
	bool last = false;

	csv->line++;
	for (size_t column = 0; column < COLUMNS; column++) {
		values[column] = "";
		places[column] = SIZE_MAX;
	}
	for (size_t place = 0; !last; place++) {
		const char *field = next_field(csv, &last);

		width = *field ? place + 1 : width;
		for (size_t column = 0; column < COLUMNS; column++) {
			if (csv->places[column] == place)
				values[column] = field;
			if (!strcasecmp(field, headings[column]))
				places[column] = MIN(places[column], place);
		}
	}
	return width;
}

static bool read_number(const char *field, double most, double *value)
{
	char *end;

	*value = strtod(field, &end);
	return end != field && !*end && *value >= 0 && *value <= most;
}

static const char *parse_row(struct csv *csv, struct trace *trace, const char *names[MOST_USERS])
{
	const char *fields[COLUMNS], *user;
	size_t places[COLUMNS], width = next_row(csv, fields, places), headed = 0;
	struct task task = { 0 };
	double values[3];

	if (!width)
		return NULL;
	for (size_t column = 0; column < COLUMNS; column++)
		headed += places[column] != SIZE_MAX;
	/* One heading alone may be the name of a user. */
	if (headed > 1 && !trace->count) {
		memcpy(csv->places, places, sizeof(places));
		csv->has_headings = true;
		return headed < COLUMNS ? "the headings must include submit_s, user, gpus and "
					  "duration_s"
					: NULL;
	}
	if (width > COLUMNS && !csv->has_headings)
		return "with more columns than submit_s,user,gpus,duration_s, give each a heading";
	if (!read_number(fields[SUBMITTED], 1e10, &values[0]) ||
	    !read_number(fields[LENGTH], 1e7, &values[1]))
		return "expected submit_s,user,gpus,duration_s, with times in seconds";
	if (!read_number(fields[GPUS], CARDS, &values[2]) || values[2] < 1 ||
	    values[2] != (int)values[2])
		return "a job takes from 1 to 8 GPUs";
	user = fields[USER];
	while (task.user < trace->users && strcmp(names[task.user], user))
		task.user++;
	if (task.user == MOST_USERS || trace->count == MOST_JOBS)
		return "a trace may have 4,096 users and 1,000,000 jobs";
	names[task.user] = user;
	task.submitted = (int64_t)(values[0] * 1000);
	task.length = MAX((int64_t)(values[1] * 1000), 1);
	task.gpus = (unsigned int)values[2];
	add(trace, task);
	return NULL;
}

const char *trace_parse(char *text, struct trace *trace, size_t *line)
{
	static const char *names[MOST_USERS];
	struct csv csv = { .places = { SUBMITTED, USER, GPUS, LENGTH } };
	const char *separator = strpbrk(text, ",;\t"), *error = NULL;

	*trace = (struct trace){ .names = names };
	csv.at = text + (strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM));
	csv.separator = separator ? *separator : ',';
	while (*csv.at && !error)
		error = parse_row(&csv, trace, names);
	*line = csv.line;
	if (error || !trace->count)
		return error ? error : "there are no jobs";
	sort(trace);
	return NULL;
}

/* Evenly on a logarithmic scale, since real lengths span orders of magnitude. */
static int64_t between(uint64_t *seed, int64_t least, int64_t most)
{
	return (int64_t)((double)least *
			 pow((double)most / (double)least, draw(seed, 1000) / 1000.0));
}

struct trace trace_invent(uint64_t seed)
{
	static const unsigned int sizes[] = { 1, 1, 1, 1, 1, 2, 2, 4, 4, 8 };
	const int64_t month = 30 * 24 * HOUR;
	struct trace trace = { 0 };

	for (int64_t work = 0; work < month * CARDS * 8 / 10;) {
		unsigned int user = MIN(draw(&seed, 8), draw(&seed, 8));
		struct task task = { .submitted = draw(&seed, month / 1000) * INT64_C(1000),
				     .user = user,
				     .gpus = sizes[draw(&seed, COUNT_OF(sizes))] };
		int64_t typical = between(&seed, MINUTE, (user < 3 ? 16 : 3) * HOUR);

		for (unsigned int left = task.gpus <= 2 && !draw(&seed, 6) ? 2 + draw(&seed, 14)
									   : 1;
		     left--; task.submitted += 1000) {
			task.length = between(&seed, typical / 2, typical * 2);
			work += task.length * task.gpus;
			add(&trace, task);
		}
	}
	sort(&trace);
	return trace;
}

void trace_declare(struct trace *trace, unsigned int percent, uint64_t seed)
{
	for (size_t i = 0; i < trace->count; i++) {
		struct task *task = &trace->tasks[i];
		int64_t limit = task->length * (1000 + draw(&seed, 2001)) / 1000;

		task->limit = draw(&seed, 100) < percent ? limit : 0;
	}
}
