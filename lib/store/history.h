/* SPDX-License-Identifier: MIT */
/* Each user's ended jobs, in two files of their own. Nothing here can fail or delay a job. */
#ifndef GPULOCK_STORE_HISTORY_H
#define GPULOCK_STORE_HISTORY_H

#include "format/history_line.h"
#include "lock/file.h"

/* When the current file is this long it replaces the old one. */
#define HISTORY_FILE_SIZE (16 << 20)

/* The times and label of a holder's line. Its dates are counted back from its end. */
struct history_entry gpulock_history_entry(const struct record *record, struct moment end,
					   int64_t length);
/* Adds to the caller's history. It fills in `use` and `seen`. */
void gpulock_history_add(const struct directory *dir, struct history_entry *entry);
/* A user's decayed GPU-milliseconds, from the end of their history alone. */
double gpulock_history_use(const struct directory *dir, uid_t uid, int64_t now);
/* As gpulock_file_open(), but -EEXIST too if the file is not that user's own. */
int gpulock_history_open(struct file *file, const struct directory *dir, enum file_kind kind,
			 uid_t uid, int access);

#endif
