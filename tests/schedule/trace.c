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

static char *next_field(char **line)
{
	char *field = *line ? gpulock_text_trim(strsep(line, ",;\t")) : "";
	size_t length = strlen(field);

	if (length < 2 || field[0] != '"' || field[length - 1] != '"')
		return field;
	field[length - 1] = '\0';
	return field + 1;
}

static bool read_number(const char *field, double most, double *value)
{
	char *end;

	*value = strtod(field, &end);
	return end != field && !*end && *value >= 0 && *value <= most;
}

static const char *parse_line(char *line, struct trace *trace, const char *names[MOST_USERS])
{
	const char *submitted = next_field(&line), *user = next_field(&line);
	const char *gpus = next_field(&line), *length = next_field(&line);
	struct task task = { 0 };
	double values[3];

	if (!*submitted && !*user && !*gpus && !*length)
		return NULL;
	if (!trace->count && !strcasecmp(submitted, "submit_s"))
		return strcasecmp(user, "user") || strcasecmp(gpus, "gpus") ||
				       strcasecmp(length, "duration_s")
			       ? "the columns must be submit_s,user,gpus,duration_s"
			       : NULL;
	if (!read_number(submitted, 1e10, &values[0]) || !read_number(length, 1e7, &values[1]) ||
	    *next_field(&line))
		return "expected submit_s,user,gpus,duration_s, with times in seconds";
	if (!read_number(gpus, CARDS, &values[2]) || values[2] < 1 || values[2] != (int)values[2])
		return "a job takes from 1 to 8 GPUs";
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
	const char *error = NULL;

	*trace = (struct trace){ 0 };
	text += strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM);
	for (*line = 0; text && !error; ++*line)
		error = parse_line(strsep(&text, strchr(text, '\n') ? "\n" : "\r"), trace, names);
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
