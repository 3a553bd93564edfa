/* SPDX-License-Identifier: MIT */
/* One process of a job, known well enough that a later owner of its PID is not mistaken for it. */
#ifndef GPULOCK_TOOLS_RELATIVE_H
#define GPULOCK_TOOLS_RELATIVE_H

#include <signal.h>
#include <unistd.h>

#include "private.h"

struct relative {
	pid_t pid; /* as /proc numbers it */
	uint64_t serial; /* see struct process */
	struct proc_stat stat;
	bool has_ended; /* a zombie with no thread left */
	bool had_term;
	bool is_spared; /* for the caller to set */
	int64_t reads_until; /* it gets no TERM before then, to pass on a writer's last words */
	int64_t grace; /* for `cancel`: from TERM to KILL. A child starts with its parent's */
};

/* Why gpulock sends a signal. It travels with the signal, for any `gpulock run` that gets it. */
struct cause {
	enum reason {
		REASON_NONE, /* the signal is from some other program */
		REASON_PASS_ON, /* all descendants get it, so nobody need pass it on again */
		REASON_END, /* an enclosing job is being ended */
		REASON_CANCEL,
	} reason;
	int64_t grace; /* how long it is until the sender's last KILL */
};

#define BECAUSE(why) ((struct cause){ .reason = (why) })

/* The caller's PID in /proc, or 0. After `unshare -p`, /proc numbers the outer namespace. */
pid_t self_in_proc(void);

/* Whoever has that PID now. Returns 0 or a negative errno. */
int relative_identify(struct relative *relative, pid_t pid);
/* Reads its state again. False if it has been collected. */
bool relative_refresh(struct relative *relative);
/* Has it exited, with all its threads? */
bool relative_is_gone(const struct relative *relative);
/* Its folder in /proc, or a negative errno. */
int relative_open(const struct relative *relative);
/* Reads a file in that folder. The text is empty if it cannot. */
char *relative_read(const struct relative *relative, const char *name, char *text, size_t size);
/* Its name, as ps shows it. */
#define NAME_IN_PROC_SIZE 32
char *relative_name(const struct relative *relative, char name[NAME_IN_PROC_SIZE]);
bool relative_ignores(const struct relative *relative, int number);
/* Does it catch the signal, or block it in order to take it? */
bool relative_handles(const struct relative *relative, int number);
/* The inode of the pipe that is its descriptor `fd`, or 0. */
uint64_t relative_pipe(const struct relative *relative, int fd);
/* Writes a message to its stderr, for a keeper, which has closed its own so that pipes can end. */
void relative_tell(const struct relative *relative, const char *line);

/* Each returns 0 or a negative errno. */
int relative_send(const struct relative *relative, int number, int value);
int relative_signal(const struct relative *relative, int number, struct cause cause);
/* Sends TERM, or HUP to an interactive shell, and continues it. Does nothing the second time. */
void relative_terminate(struct relative *relative, struct cause cause);
struct cause cause_of(const siginfo_t *info);

#endif
