// SPDX-License-Identifier: MIT
/* The view for people: each user's use and waits, each card's use, and what ended last. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "history/history.h"
#include "show/cells.h"

#define LATEST 10
#define USER_WIDTH 13
#define EVERYONE SIZE_MAX

struct total {
	const char *name;
	size_t jobs;
	double hours, measured, used; /* locked; of those, with a known load; and with load */
	int64_t waits[3]; /* the median, the 95th percentile and the longest */
};

static int ascending(const void *first, const void *second)
{
	return COMPARE(*(const int64_t *)first, *(const int64_t *)second);
}

static int by_hours(const void *first, const void *second)
{
	const struct total *a = first, *b = second;

	return a->hours != b->hours ? COMPARE(b->hours, a->hours) : strcmp(a->name, b->name);
}

/* `waits` has room for every job. */
static struct total add_up(const struct job_list *list, size_t account, int64_t *waits)
{
	struct total total = { .name = account == EVERYONE ? "(all)"
							   : list->accounts[account].name };

	for (size_t i = 0; i < list->job_count; i++) {
		const struct history_entry *entry = &list->jobs[i].entry;
		double hours;

		if ((account != EVERYONE && list->jobs[i].account != account) ||
		    !is_on_devices(entry))
			continue;
		waits[total.jobs++] = entry->started - entry->queued;
		hours = (double)entry->total / WEIGHT_WHOLE *
			(double)(entry->ended - MAX(entry->started, list->since)) / 3600000;
		total.hours += hours;
		if (!entry->measures.has_load || !entry->weight)
			continue;
		total.measured += hours;
		/* A quarter of a card is all used at a load of 25%. */
		total.used += hours * MIN(entry->measures.load / 100.0 * WEIGHT_WHOLE /
						  MIN(entry->weight, WEIGHT_WHOLE),
					  1);
	}
	qsort(waits, total.jobs, sizeof(*waits), ascending);
	for (size_t i = 0; total.jobs && i < COUNT_OF(total.waits); i++)
		total.waits[i] = waits[(total.jobs * (size_t[]){ 50, 95, 100 }[i] - 1) / 100];
	return total;
}

static void draw_total(struct view *view, const struct total *total)
{
	char age[UNITS_SIZE];

	view_cell(view, STYLE_PLAIN, USER_WIDTH, total->name);
	view_put(view, STYLE_PLAIN, "%7zu %10.*f", total->jobs, total->hours < 10 ? 2 : 1,
		 total->hours);
	for (size_t i = 0; i < COUNT_OF(total->waits); i++)
		view_put(view, STYLE_PLAIN, " %12s",
			 gpulock_format_age(age, total->waits[i] / 1000));
	if (total->measured > 0)
		view_put(view, STYLE_PLAIN, " %4.0f%%", 100 * total->used / total->measured);
	else
		view_put(view, STYLE_PLAIN, " %5s", "-");
	view_end_line(view);
}

static int draw_totals(const struct job_list *list, struct view *view)
{
	struct total *totals = calloc(list->account_count + 1, sizeof(*totals));
	int64_t *waits = calloc(list->job_count, sizeof(*waits));
	int error = totals && waits ? 0 : failure_memory();
	size_t count = 0;

	for (size_t i = 0; !error && i < list->account_count; i++) {
		totals[count] = add_up(list, i, waits);
		count += !!totals[count].jobs;
	}
	if (count) {
		qsort(totals, count, sizeof(*totals), by_hours);
		totals[count] = add_up(list, EVERYONE, waits);
		view_put(view, STYLE_FAINT, "%-*s%7s %10s %12s %12s %12s %5s", USER_WIDTH, "USER",
			 "JOBS", "GPU-HOURS", "MEDIAN WAIT", "95% WAIT", "LONGEST", "USED");
		view_end_line(view);
		for (size_t i = 0; i < count + (count > 1); i++)
			draw_total(view, &totals[i]);
		view_end_line(view);
	}
	free(totals);
	free(waits);
	return error;
}

static void draw_job(struct view *view, const char *user, const struct history_entry *entry)
{
	char when[CELL_SIZE], what[CELL_SIZE], outcome[CELL_SIZE], text[LABEL_SIZE], key[KEY_SIZE];
	char waited[UNITS_SIZE], ran[UNITS_SIZE];
	unsigned int count = 0;

	for (const char *keys = entry->keys; *keys; count++)
		gpulock_history_next_key(&keys, key);
	if (entry->ending == ENDED_EXITED)
		snprintf(outcome, CELL_SIZE, "exit %d", WEXITSTATUS(entry->status));
	else if (entry->ending == ENDED_SIGNALLED)
		snprintf(outcome, CELL_SIZE, "signal %d", WTERMSIG(entry->status));
	else
		snprintf(outcome, CELL_SIZE, "%s", gpulock_ending_names[entry->ending]);
	for (char *at; (at = strchr(outcome, '_'));)
		*at = ' ';
	view_put(view, STYLE_PLAIN, "%s  ", cell_date(when, entry->ended) + strlen("YYYY-"));
	view_cell(view, STYLE_PLAIN, 9, user);
	gpulock_text_clean(text, sizeof(text), entry->keys);
	view_cell(view, STYLE_PLAIN, 11,
		  text[0] == KEY_NAMED ? text : cell_amount(what, count, entry->weight));
	view_put(view, STYLE_PLAIN, " %6s %6s  ",
		 gpulock_format_age(waited, (entry->started - entry->queued) / 1000),
		 gpulock_format_age(ran, (entry->ended - entry->started) / 1000));
	view_cell(view, entry->status || entry->ending > ENDED_EXITED ? STYLE_WAITING : STYLE_PLAIN,
		  12, outcome);
	gpulock_text_clean(text, sizeof(text), entry->label[0] ? entry->label : entry->program);
	view_put(view, STYLE_PLAIN, "%s", text);
	view_end_line(view);
}

static void draw_latest(const struct job_list *list, struct view *view)
{
	size_t first = list->job_count - MIN(list->job_count, LATEST);

	view_put(view, STYLE_FAINT, "%-13s%-9s%-11s %6s %6s  %-12s%s", "ENDED", "USER", "HAD",
		 "WAITED", "RAN", "OUTCOME", "JOB");
	view_end_line(view);
	for (const struct past_job *job = list->jobs + first; job < list->jobs + list->job_count;
	     job++)
		draw_job(view, list->accounts[job->account].name, &job->entry);
	if (first) {
		view_put(view, STYLE_FAINT, "and %zu earlier; --csv and --json list them all",
			 first);
		view_end_line(view);
	}
}

int job_list_summarise(const struct job_list *list, struct view *view)
{
	int64_t from = NEVER;
	int error;

	if (!list->job_count) {
		view_wrap(view, STYLE_PLAIN, 0,
			  list->since || list->only ? "No job that has ended matches."
						    : "No job has ended yet.");
		return 0;
	}
	for (size_t i = 0; i < list->job_count; i++)
		from = MIN(from, list->jobs[i].entry.started);
	error = draw_totals(list, view);
	if (!error)
		error = strips_draw(list, MAX(from, list->since), view);
	if (!error)
		draw_latest(list, view);
	return error;
}
