/* SPDX-License-Identifier: MIT */
/* A job's processes, each held open so that its PID cannot mislead. */
#ifndef GPULOCK_TOOLS_FAMILY_H
#define GPULOCK_TOOLS_FAMILY_H

#include <signal.h>

#include "private.h"

/* Starts zeroed. Parents come before their children. */
struct family {
	struct relative {
		pid_t pid; /* as /proc numbers it */
		int fd;
		bool is_child, has_ended;
		bool is_spared; /* for the caller to set */
		struct proc_stat stat;
	} * members;
	size_t count;
	bool misnumbered; /* /proc is of an outer PID namespace, so these PIDs are not the caller's
			   */
};

/* Finds the caller's descendants, but for the child `skip`, `strangers` and their offspring. */
void family_find(struct family *family, pid_t skip, const struct family *strangers);
/* Adds one process. Returns 0 or a negative errno. */
int family_add(struct family *family, pid_t pid);
/* Empties `from` into `to`. */
int family_move(struct family *to, struct family *from);
/* Adds the descendants of its members, except for the caller. */
void family_extend(struct family *family);
void family_free(struct family *family);

/* Why a whole family is signalled. It travels with the signal. */
enum reason {
	REASON_NONE, /* like a signal from any other program */
	REASON_PASS_ON,
	REASON_END,
	REASON_CANCEL,
};

/* Returns 0 or a negative errno. */
int relative_signal(const struct relative *relative, int number, enum reason reason);
/* Sends each one the TERM of REASON_CANCEL, and word of how long it is until the last KILL. */
void family_cancel(const struct family *family, int64_t grace);
int64_t grace_in(const siginfo_t *info);
/* Signals each one, except for those in the process group `spare`. */
void family_signal(const struct family *family, int number, enum reason reason, pid_t spare);
enum reason reason_of(const siginfo_t *info);

/* Has it exited, with all its threads? */
bool relative_is_gone(const struct relative *relative);
/* The living, as "pid 7 (python), pid 8 (tee) and 2 more"; or empty. */
void family_describe(const struct family *family, char *text, size_t size);

#endif
