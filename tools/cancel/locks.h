/* SPDX-License-Identifier: MIT */
/* The locks that /proc shows processes to have on the files of the lock directory. */
#ifndef GPULOCK_TOOLS_CANCEL_LOCKS_H
#define GPULOCK_TOOLS_CANCEL_LOCKS_H

#include "family.h"

struct file_lock {
	struct relative process;
	uid_t uid; /* the process's */
	enum file_kind kind; /* FILE_LOCK or FILE_TICKET */
	char key[KEY_SIZE];
	uint32_t seat;
	struct record record; /* what the locked slot says, in a lock file */
	bool is_deleted;
	bool is_inherited; /* it outlasts an exec, as the copies do that a job's command gets */
};

/* Starts zeroed. */
struct file_locks {
	struct file_lock *locks;
	size_t count;
};

#define for_each_lock(lock, list)                            \
	for (const struct file_lock *(lock) = (list)->locks; \
	     (lock) && (lock) < (list)->locks + (list)->count; (lock)++)

/* Finds those of all processes that the caller may look into, but for itself. */
int file_locks_find(const struct directory *dir, struct file_locks *list);

/* Finds the next OFD write lock in the text of /proc/PID/fdinfo/N, and where it begins. */
bool fdinfo_next_lock(const char **info, int64_t *start);

#endif
