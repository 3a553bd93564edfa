/* SPDX-License-Identifier: MIT */
/* The parts of `gpulock history`. */
#ifndef GPULOCK_TOOLS_HISTORY_HISTORY_H
#define GPULOCK_TOOLS_HISTORY_HISTORY_H

#include "private.h"
#include "show/view.h"

/* Starts zeroed, but for the first two. */
struct chronicle {
	int64_t since; /* jobs that ended before this are left out */
	const char *only; /* the name or number of the one user to include, or NULL */

	struct account {
		uid_t uid;
		char name[USER_SIZE];
		char *texts[2]; /* its files, which the jobs point into */
	} * accounts;
	struct past_job {
		struct history_entry entry; /* its program and label may not be printable */
		size_t account;
	} * jobs; /* by when they ended */
	size_t account_count, job_count;
};

/* Not a named lock, nor within another job. Plain sharing leaves no way to tell the second. */
static inline bool is_on_devices(const struct history_entry *entry)
{
	return entry->keys[0] != KEY_NAMED && (entry->total || !entry->weight);
}

/* read.c */

int chronicle_read(struct chronicle *chronicle, const struct directory *dir);
bool chronicle_includes(const struct chronicle *chronicle, uid_t uid);
void chronicle_free(struct chronicle *chronicle);

/* export.c */

int chronicle_print_json(const struct chronicle *chronicle);
int chronicle_print_csv(const struct chronicle *chronicle);

/* summary.c and strips.c */

int chronicle_summarise(const struct chronicle *chronicle, struct view *view);
/* How busy each device was from `from` until now, counting the jobs that are running too. */
int strips_draw(const struct chronicle *chronicle, int64_t from, struct view *view);

#endif
