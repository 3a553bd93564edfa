/* SPDX-License-Identifier: MIT */
/*
 * The parts of `gpulock run`. It is four processes:
 *
 *   wrapper   What the user started. It waits for the lock, then stands in for the command: it
 *             passes signals on, stops when the command stops, and ends as the command ends.
 *   keeper    The wrapper's child, in a session of its own, where nothing aimed at the job reaches
 *             it. It holds the lock, adopts the job's orphans, and ends the job when that is due.
 *   command   The keeper's child, but in the wrapper's session and process group.
 *   sentry    Another such child, which does nothing. A signal that it has too went to the group.
 */
#ifndef GPULOCK_TOOLS_RUN_RUN_H
#define GPULOCK_TOOLS_RUN_RUN_H

#include <signal.h>
#include <stdbool.h>

#include "family.h"
#include "private.h"

/* options.c */

enum orphans {
	ORPHANS_GPU,
	ORPHANS_WAIT,
	ORPHANS_KILL,
};

struct run_options {
	char **command; /* NULL if only help was asked for */
	bool named, quiet, verbose, skip_no_gpu, cap;
	int conflict_status;
	enum orphans orphans;
	int64_t limit_ms; /* 0 if there is none */
	int64_t kill_after_ms;
	struct process starter; /* the parent, under ORPHANS_KILL; its PID is 0 if there is none */
};

/* Describes the lock in `request`. False after a complaint. */
bool options_parse(int argc, char **argv, struct gpulock_request *request,
		   struct run_options *options);

/* progress.c */

/* Starts zeroed. */
struct progress {
	int64_t logged_ms; /* when the last plain line was printed */
	bool logged_stopped, logged_ancestor;
	bool shown; /* something has been said about the wait */
	bool is_file; /* stderr is known to be no terminal */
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

/* wrapper.c, keeper.c and job.c */

/* In memory that all four processes share. The keeper sends SIGCHLD when it has news. */
struct job {
	const struct run_options *options;
	char **environment;
	pid_t wrapper;
	int gate[2]; /* a pipe: the command starts once the wrapper and the keeper have closed it */
	_Atomic bool early[NSIG]; /* signals that came before the command existed */
	_Atomic pid_t command;
	_Atomic bool stamped;
	_Atomic bool unrecorded; /* the disk had no room for that */
	_Atomic int stop; /* the signal that the command is stopped by, else 0 */
	_Atomic bool stop_is_new; /* until the wrapper has acted on it */
	_Atomic int status; /* from wait(), once it has ended */
	_Atomic bool ended;
	_Atomic pid_t worker; /* who keeps the lock held after that */
	char leftovers[256]; /* who outlives it without the lock, in words */

	int64_t deadline; /* of --time, or NEVER */
	_Atomic bool out_of_time, cancelled;
	_Atomic bool had_term; /* every descendant has, from whoever ends an enclosing job */
	_Atomic int64_t kill_time; /* NEVER until every descendant has been sent TERM */
	pid_t sentry; /* or 0 */
};

/* Runs the command under `lock`, and ends as that does. */
_Noreturn void wrapper_run(struct gpulock_lock *lock, const struct run_options *options,
			   int64_t deadline);
_Noreturn void keeper_run(struct gpulock_lock *lock, struct job *job);

/* This process's with those changes, or NULL. Made before the forks, where it costs least. */
char **job_environment(const char *const *changes);
/* Closes the caller's ends of the gate, first leaving its pending signals for the command. */
void job_open_gate(struct job *job);
/* Waits at the gate, then becomes the command. */
_Noreturn void job_execute(struct job *job);
/* Records what wait() said of the command. */
void job_note(struct job *job, int status);
/* To the command or, once that has ended, to what it left; but not to the group `reached`. */
void job_signal(const struct job *job, int number, pid_t reached, const struct family *strangers);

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

void relay_send(pid_t keeper, struct relay relay);
/* False if `info` is some other signal. */
bool relay_receive(const struct job *job, const siginfo_t *info, struct relay *relay);

/* These are the keeper's. Start the sentry before leaving the process group. */
void sentry_start(struct job *job);
void sentry_stop(struct job *job);
/* Notes a signal that was sent to the keeper itself. */
void signal_note(struct job *job, const siginfo_t *info);
/* The process group that has had this signal already, or 0. */
pid_t sentry_ask(struct job *job, struct relay relay);

/* ending.c */

bool starter_is_gone(const struct run_options *options);
/* Is the lock held, and does `run` stay, for as long as any descendant lives? */
bool ending_covers_all(const struct job *job);
/* Notes a signal, which may say that someone else has begun to end the job. */
void ending_note(struct job *job, const siginfo_t *info);
/* Sends the job TERM or KILL if that is due, and returns when to call it again. */
int64_t ending_advance(struct job *job, bool wrapper_gone, const struct family *strangers);

/* workers.c */

/* One of the family that uses a locked device, preferring `known`; 0 if there is none. */
pid_t worker_find(const struct gpulock_lock *lock, const struct family *family, pid_t known,
		  int64_t until);
/* Waits until the process has ended. False at the deadline. */
bool worker_await(pid_t pid, int64_t until);

#endif
