/* SPDX-License-Identifier: MIT */
/* Each user's ended jobs, in two files of their own. Nothing here can fail or delay a job. */
#ifndef GPULOCK_STORE_HISTORY_H
#define GPULOCK_STORE_HISTORY_H

#include "format/history_line.h"
#include "lock/file.h"

/* When the current file is this long it replaces the old one. */
#define HISTORY_FILE_SIZE (16 << 20)
/* Shorter locks stay out of the history, so that they cost no write. Jobs never do. */
#define SHORTEST_RECORDED_MS 1000

/*
 * A user's unreleased locks are in files that belong to those who found them, so that each charge
 * has someone's name to it. They are numbered without gaps, so that nobody has to list them.
 */
#define MAX_FINDERS 64
#define FOUND_FILE_SIZE (1 << 20) /* when one is this long it is emptied, but for its sum */

/* The times and label of a holder's line. Its dates are counted back from its end. */
struct history_entry gpulock_history_entry(const struct record *record, struct moment end,
					   int64_t length);
/* Adds to the caller's history. It fills in `use` and `seen`. */
void gpulock_history_add(const struct directory *dir, struct history_entry *entry);
/* The same for a lock of any user's that the caller has found unreleased. */
void gpulock_history_add_found(const struct directory *dir, uid_t uid, struct history_entry *entry);
/* A user's decayed GPU-milliseconds, from the end of their history alone. */
double gpulock_history_use(const struct directory *dir, uid_t uid, int64_t now);
/* As gpulock_file_open(), but -EEXIST too if the file is not that user's own. */
int gpulock_history_open(struct file *file, const struct directory *dir, enum file_kind kind,
			 uid_t uid, int access);
/* As gpulock_file_open(), for one of the files of a user's unreleased locks. */
int gpulock_history_open_found(struct file *file, const struct directory *dir, uid_t uid,
			       int number, int access);

#endif
