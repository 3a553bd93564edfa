/* SPDX-License-Identifier: MIT */
/* The parts of `gpulock history`. */
#ifndef GPULOCK_TOOLS_HISTORY_HISTORY_H
#define GPULOCK_TOOLS_HISTORY_HISTORY_H

#include "private.h"
#include "show/view.h"

/* The jobs that have ended. The caller sets `since` and `only`, and zeroes the rest. */
struct job_list {
	int64_t since; /* jobs that ended before this are left out */
	const char *only; /* the name or number of the one user to include, or NULL */

	struct account {
		uid_t uid;
		char name[USER_SIZE];
		struct history_text texts[HISTORY_PARTS]; /* its files, which the jobs point into */
	} * accounts;
	struct past_job {
		struct history_entry entry; /* its program and label may not be printable */
		size_t account;
		uid_t writer; /* who found it, if it is unreleased */
		char *joined_keys; /* if it took several lines, which `entry` then points to */
	} * jobs; /* by when they ended */
	size_t account_count, job_count;
};

/* Leaves out named locks and nested jobs, except plain sharers, which do not record nesting. */
static inline bool is_on_devices(const struct history_entry *entry)
{
	return entry->keys[0] != KEY_NAMED && (entry->total || !entry->weight);
}

/* read.c */

int job_list_read(struct job_list *list, const struct directory *dir);
bool job_list_includes(const struct job_list *list, uid_t uid);
void job_list_free(struct job_list *list);

/* export.c */

/* Leaves the object open. */
void job_put_json(struct buffer *out, const struct history_entry *entry, const char *user,
		  uid_t uid, const char *outcome, int64_t finder);
int job_list_print_json(const struct job_list *list);
int job_list_print_csv(const struct job_list *list);

/* summary.c and strips.c */

int job_list_summarise(const struct job_list *list, struct view *view);
/* How busy each device was from `from` until now, counting the jobs that are running too. */
int strips_draw(const struct job_list *list, int64_t from, struct view *view);

#endif
