/* SPDX-License-Identifier: MIT */
/*
 * The parts of `gpulock run`. It is four processes:
 *
 *   wrapper   What the user started. It waits for the lock, then stands in for the command: it
 *             passes signals on, stops when the command stops, and ends as the command ends.
 *   keeper    The wrapper's child, in a session of its own, where nothing aimed at the job reaches
 *             it. It holds the lock, adopts the job's orphans, and ends the job when that is due.
 *   command   The keeper's child, but in the wrapper's session and process group.
 *   sentry    Another such child, which is idle. A signal that it has too went to the group.
 *
 * What they share is in job.h, and how long the lock is held in supervisor.h.
 *
 * After a second on a real card there is a fifth, the watcher: see watch.h. Under --lazy it is the
 * keeper that waits for the lock: see lazy.h.
 *
 * The wrapper and the command have copies of the lock's descriptors, so no kill frees the lock
 * under a living job. A release unlocks the open files, and with them every copy.
 */
#ifndef GPULOCK_TOOLS_RUN_RUN_H
#define GPULOCK_TOOLS_RUN_RUN_H

#include "run/supervisor.h"

/* progress.c */

/* Starts zeroed. */
struct progress {
	int64_t logged_ms; /* when the last plain line was printed */
	bool logged_stopped, logged_ancestor;
	bool shown; /* something has been said about the wait */
	bool on_screen; /* the cursor is at the end of the updating line */
};

void progress_show(struct progress *progress, bool quiet, int64_t waited_ms,
		   const struct report *report);
void progress_clear(struct progress *progress);
void progress_announce(const struct gpulock_lock *lock, int64_t waited);

/* signals.c */

/* Notes how signals were set up on entry. Comes before the rest. */
void signals_init(void);
/* Puts that back, for the command. */
void signals_restore(void);
/* The signals that would end the process as it was on entry. */
const sigset_t *signals_fatal(void);
bool signal_was_ignored(int number);
void signals_block_all(void);
/* Takes any blocked signal, waiting for one until a deadline. Returns its number, or -1. */
int signal_take(siginfo_t *info, int64_t until);
/* True once the process has ended. With `or_signal`, a pending signal ends the wait too. */
bool process_await(pid_t pid, bool or_signal, int64_t until);
/* Takes this one if it is pending. */
bool signal_take_one(int number, siginfo_t *info);
/* The process that sent it; 0 for the kernel, or for a process outside this PID namespace. */
pid_t signal_sender(const siginfo_t *info);
/* Stops this process with a signal, unless *wanted is 0 by then. */
void signal_stop(int number, const _Atomic int *wanted);
/* Has this process continued at that time, should it be stopped. */
void signal_continue_at(int64_t time);
/* Ends this process with a signal. PID 1 survives that, and gets the status to exit with. */
int signal_die(int number);
/* For a status of gpulock's, not the command's: returns it, or dies of SIGABRT if told to. */
int own_status(const struct run_options *options, int status);

/* wrapper.c and keeper.c */

/* Runs the command under `lock`, and ends as that does. */
_Noreturn void wrapper_run(struct gpulock_lock *lock, const struct run_options *options,
			   int64_t deadline);
_Noreturn void keeper_run(struct gpulock_lock *lock, struct job *job);

/* report.c */

/* Asks for a report in that file. Returns 0, or a negative errno with a message. */
int report_open(const char *path, const struct gpulock_request *request);
void report_grant(struct job *job, const struct gpulock_lock *lock);
/* Each writes the report, if one was asked for and has yet to be written. */
void report_job(struct job *job);
void report_no_job(const char *outcome);
enum ending ending_of(const struct job *job);
struct measures measures_of(const struct job *job);

/* program.c */

/* Would exec fail? Returns 0, or the errno. */
int program_check(const char *name);
/* Complains, and returns the status that a shell would exit with. */
int program_refuse(const char *name, int error);

/* relay.c */

/* A signal that the wrapper got, on its way to the keeper. With SIGSTOP it asks to be stopped. */
struct relay {
	int number;
	pid_t sender;
	bool forward; /* false if the sentry has only to forget it */
};

#define SIGNAL_RELAY SIGRTMIN

void relay_send(pid_t keeper, struct relay relay);
/* False if `info` is some other signal. */
bool relay_receive(const struct job *job, const siginfo_t *info, struct relay *relay);

/* sentry.c */

/* For the keeper, before it leaves the process group. */
void sentry_start(struct job *job);
void sentry_stop(struct job *job);
/* Has the sentry had this signal? It then forgets it, and says who sent it. */
bool sentry_take(struct job *job, int number, pid_t *sender);

/* terminal.c */

/* Notes the state of the terminal, if the job has one to itself. */
void terminal_save(void);
/* Puts that back, unless the terminal is someone else's by now. */
void terminal_restore(void);

#endif
