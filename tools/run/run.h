/* SPDX-License-Identifier: MIT */
/*
 * The parts of `gpulock run`. It is three processes:
 *
 *   wrapper   What the user started. It waits for the lock, then stands in for the command: it
 *             passes signals on, stops when the command stops, and ends as the command ends.
 *   keeper    The wrapper's child, in a session of its own, where nothing aimed at the job reaches
 *             it. It holds the lock and adopts the job's orphans.
 *   command   The keeper's child, but in the wrapper's session and process group.
 */
#ifndef GPULOCK_TOOLS_RUN_RUN_H
#define GPULOCK_TOOLS_RUN_RUN_H

#include <signal.h>
#include <stdbool.h>

#include "api/request.h"

/* options.c */

struct run_options {
	char **command; /* NULL if only help was asked for */
	bool named, quiet, skip_no_gpu;
	int conflict_status;
};

/* Describes the lock in `request`. False after a complaint. */
bool options_parse(int argc, char **argv, struct gpulock_request *request,
		   struct run_options *options);

/* progress.c */

/* Starts zeroed. */
struct progress {
	int64_t logged_ms; /* when the last plain line was printed */
	bool logged_stopped;
	bool on_screen; /* the cursor is at the end of the updating line */
};

void progress_show(struct progress *progress, int64_t waited_ms, const struct report *report);
void progress_clear(struct progress *progress);

/* signals.c */

/* Notes how signals were set up on entry. Comes before the rest. */
void signals_init(void);
/* Puts that back, for the command. */
void signals_restore(void);
/* The signals that would end the process as it was on entry. */
const sigset_t *signals_fatal(void);
bool signal_was_ignored(int number);
void signals_block_all(void);
/* Takes any blocked signal that is pending, or waits for one. Returns its number, or -1. */
int signal_take(siginfo_t *info, bool wait);
/* Stops this process with a signal, unless *wanted is 0 by then. */
void signal_stop(int number, const _Atomic int *wanted);
/* Ends this process with a signal. PID 1 survives that, and gets the status to exit with. */
int signal_die(int number);

/* wrapper.c, keeper.c and job.c */

/* The wrapper sends this, with a signal's number as its value, for the keeper to pass on. */
#define SIGNAL_RELAY SIGRTMIN

/* In memory that all three processes share. The keeper sends SIGCHLD when it has news. */
struct job {
	const struct run_options *options;
	const char *const *environment;
	pid_t wrapper;
	int gate[2]; /* a pipe: the command starts once the other two have closed it */
	_Atomic bool early[NSIG]; /* signals that came before the command existed */
	_Atomic pid_t command;
	_Atomic bool stamped;
	_Atomic int stop; /* the signal that the command is stopped by, else 0 */
	_Atomic bool stop_is_new; /* until the wrapper has acted on it */
	_Atomic int status; /* from wait(), once it has ended */
	_Atomic bool ended;
	_Atomic pid_t worker; /* who keeps the lock held after that */
};

/* Runs the command under `lock`, which it releases. Returns the status to exit with. */
int wrapper_run(struct gpulock_lock *lock, const struct run_options *options);
_Noreturn void keeper_run(struct gpulock_lock *lock, struct job *job);

bool job_is_relay(const struct job *job, const siginfo_t *info);
/* Closes the caller's ends of the gate, first leaving its pending signals for the command. */
void job_open_gate(struct job *job);
/* Waits at the gate, then becomes the command. */
_Noreturn void job_execute(struct job *job);
/* Records what wait() said of the command. */
void job_note(struct job *job, int status);

/* workers.c */

/* A descendant that has a GPU open, preferring `known`; 0 if there is none. */
pid_t worker_find(pid_t known);
/* Waits until the process has ended, for a second at most. True if it has. */
bool worker_await(pid_t pid);

#endif
