// SPDX-License-Identifier: MIT
/* The input is a user's history: read for fair share, listed in each form, and added to. */
#include <stdio.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "fuzz/scratch.h"
#include "history/history.h"
#include "store/history.h"

#define NOW INT64_C(1798200000000)

static void ensure_rewritten_alike(const struct history_entry *entry)
{
	struct buffer first = { 0 }, second = { 0 };
	struct history_entry again;
	char *copy;

	gpulock_history_format(entry, &first);
	copy = strndup(first.data, first.length - 1);
	ensure(copy && gpulock_history_parse(copy, &again));
	gpulock_history_format(&again, &second);
	ensure(!strcmp(first.data, second.data));
	free(copy);
	free(first.data);
	free(second.data);
}

/* No label can add a line, or reach a terminal with a control code. */
static void ensure_listed(int (*print)(const struct job_list *), const struct job_list *list)
{
	FILE *real = stdout;
	size_t length, lines = 0;
	char *text;

	stdout = open_memstream(&text, &length);
	ensure(stdout && !print(list) && !fclose(stdout));
	stdout = real;
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; lines++)
		ensure(is_printable(line, (size_t)(rest - line)));
	ensure(lines == list->job_count + 1);
	free(text);
}

static void write_printable(struct view *view, enum style style, const char *text)
{
	ensure(!strcmp(text, "\n") || is_printable(text, strlen(text) + 1));
}

static size_t count_jobs(bool show)
{
	struct view view = { .width = 80, .write = write_printable };
	struct job_list list = { 0 };

	ensure(!job_list_read(&list, scratch_directory()));
	for (size_t i = 0; show && i < list.job_count; i++) {
		const struct history_entry *entry = &list.jobs[i].entry;

		ensure(entry->queued >= 0 && entry->queued <= entry->started);
		ensure(entry->started <= entry->ended && entry->ending < ENDING_COUNT);
		ensure(!i || list.jobs[i - 1].entry.ended <= entry->ended);
		ensure_rewritten_alike(entry);
	}
	if (show) {
		ensure_listed(job_list_print_json, &list);
		ensure_listed(job_list_print_csv, &list);
		ensure(!job_list_summarise(&list, &view));
	}
	job_list_free(&list);
	return list.job_count;
}

void fuzz(char *text, size_t size)
{
	const struct directory *dir = scratch_directory();
	struct history_entry entry = { .queued = NOW - HALF_LIFE_MS,
				       .started = NOW - HALF_LIFE_MS,
				       .ended = NOW,
				       .total = WEIGHT_WHOLE,
				       .keys = "a",
				       .program = "",
				       .label = "" };
	size_t jobs;
	double use;

	/* So that drawing the strips starts no driver. */
	ensure(!setenv("GPULOCK_DEVICES", "a,b", 1));
	close(scratch_write(FILE_HISTORY, NULL, geteuid(), text, size));
	use = gpulock_history_use(dir, geteuid(), NOW);
	ensure(use >= 0 && use < 1e20);
	jobs = count_jobs(true);

	/* Whatever came before it, the next job is listed and counted. */
	gpulock_history_add(dir, &entry);
	ensure(count_jobs(false) > jobs);
	ensure(gpulock_history_use(dir, geteuid(), NOW) >= MIN(use + HALF_LIFE_MS / 2.0, 1e18));
}
