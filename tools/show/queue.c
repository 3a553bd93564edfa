// SPDX-License-Identifier: MIT
/* The queue, in the order of service. A user's run of like requests takes one line. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "private.h"
#include "show/cells.h"
#include "show/table.h"

#define ASKS_WIDTH 15
#define WHY_WIDTH 10

static bool are_alike(const struct queue *queue, const struct waiter *a, const struct waiter *b)
{
	return a->uid == b->uid && a->listed == b->listed && a->count == b->count &&
	       a->duration == b->duration && a->nice == b->nice && a->passes == b->passes &&
	       a->verdict == b->verdict &&
	       !memcmp(queue->wants + a->first_want, queue->wants + b->first_want,
		       a->listed * sizeof(struct want));
}

/* By its number, where it has one. */
static void add_device(char text[CELL_SIZE], const struct inventory *inventory, const char *key)
{
	for (size_t i = 0; i < inventory->count; i++) {
		if (inventory->devices[i].ordinal >= 0 && !strcmp(inventory->devices[i].id, key)) {
			gpulock_text_append(text, CELL_SIZE, "%d", inventory->devices[i].ordinal);
			return;
		}
	}
	gpulock_text_append(text, CELL_SIZE, "%s", key);
}

/* "2 GPUs" for any two, and "GPU 0,3" for those two. */
static void write_asks(const struct snapshot *snapshot, const struct waiter *waiter,
		       char text[CELL_SIZE])
{
	const struct queue *queue = &snapshot->roster.queue;
	const struct want *wants = queue->wants + waiter->first_want;
	const char *first = queue->scopes[wants->scope].key;
	char share[CELL_SIZE];

	if (first[0] != KEY_NAMED &&
	    (waiter->count < waiter->listed || waiter->all || waiter->listed > 4)) {
		cell_amount(text, waiter->needed ? waiter->needed : waiter->count, wants->weight);
		return;
	}
	snprintf(text, CELL_SIZE, "%.8s%s%s",
		 wants->weight > WEIGHT_WHOLE ? "" : cell_share(share, wants->weight),
		 wants->weight > WEIGHT_WHOLE ? "" : " ", first[0] == KEY_NAMED ? "" : "GPU ");
	for (size_t i = 0; i < waiter->listed; i++) {
		gpulock_text_append(text, CELL_SIZE, "%s", i ? "," : "");
		add_device(text, &snapshot->inventory, queue->scopes[wants[i].scope].key);
	}
}

static void draw_requests(const struct status_table *table, const struct waiter *waiter,
			  size_t count)
{
	const struct snapshot *snapshot = table->snapshot;
	const struct queue *queue = &snapshot->roster.queue;
	const struct roster_entry *entry = entry_of(&snapshot->roster, waiter);
	char pid[16] = "-", asks[CELL_SIZE], text[CELL_SIZE + 24], waited[UNITS_SIZE],
	     start[UNITS_SIZE] = "-";
	struct view *view = table->view;

	if (entry->pid)
		snprintf(pid, sizeof(pid), "%d", entry->pid);
	if (waiter->start != NEVER)
		gpulock_format_age(start, (waiter->start - queue->now + 999) / 1000);
	write_asks(snapshot, waiter, asks);
	snprintf(text, sizeof(text), "%zu x %s", count, asks);
	view_put(view, waiter->uid == gpulock_user_self() ? STYLE_TITLE : STYLE_PLAIN, "%4td  ",
		 waiter - queue->waiters + 1);
	view_cell(view, STYLE_PLAIN, user_width(view), entry->user);
	view_put(view, STYLE_PLAIN, "%7s  ", pid);
	view_cell(view, STYLE_PLAIN, ASKS_WIDTH, count > 1 ? text : asks);
	view_put(view, STYLE_PLAIN, "%6s  ",
		 gpulock_format_age(waited, (queue->now - waiter->since) / 1000));
	view_cell(view, stands_aside(waiter) ? STYLE_ALERT : STYLE_WAITING, WHY_WIDTH,
		  gpulock_reason_name(waiter));
	view_put(view, STYLE_PLAIN, "%6s  ", start);
	view_put(view, STYLE_FAINT, "%s", entry->foreign && !entry->pid ? "[foreign] " : "");
	view_put(view, STYLE_FAINT, "%s", is_filler(waiter) ? "[yields] " : "");
	view_put(view, STYLE_PLAIN, "%s", job_name(&entry->record));
	view_end_line(view);
}

static void draw_legend(const struct status_table *table)
{
	struct view *view = table->view;

	view_end_line(view);
	view_put(view, STYLE_FAINT, "NEXT  %-*s%7s  %-*s%6s  %-*s%6s  JOB", user_width(view),
		 "USER", "PID", ASKS_WIDTH, "ASKS FOR", "WAITED", WHY_WIDTH, "WHY", "STARTS");
	view_end_line(view);
}

void table_draw_queue(const struct status_table *table)
{
	const struct queue *queue = &table->snapshot->roster.queue;
	const uid_t asker = gpulock_user_self();
	size_t lines = 0, omitted = 0, count;
	bool shown_own = false;

	for (size_t at = 0; at < queue->waiter_count; at += count) {
		const struct waiter *first = &queue->waiters[at];

		for (count = 1; !table->all && at + count < queue->waiter_count &&
				are_alike(queue, first, first + count);
		     count++)
			continue;
		if (table->mine && first->uid != asker)
			continue;
		/* The asker's next request shows, however far back it is. */
		if (lines >= table->most_requests && (shown_own || first->uid != asker)) {
			omitted += count;
			continue;
		}
		if (!lines++)
			draw_legend(table);
		draw_requests(table, first, count);
		shown_own |= first->uid == asker;
	}
	if (omitted) {
		view_put(table->view, STYLE_FAINT,
			 "      and %zu more; 'gpulock status --all' lists them", omitted);
		view_end_line(table->view);
	}
}
