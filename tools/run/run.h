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
 * After a second on a real card there is a fifth, the watcher: see watch.h. Under --lazy it is the
 * keeper that waits for the lock: see lazy.h.
 *
 * The wrapper and the command have copies of the lock's descriptors, so no kill frees the lock
 * under a living job. A release unlocks the open files, and with them every copy.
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
	char **command; /* NULL if only help was asked for; empty for a reservation */
	bool named, quiet, verbose, skip_no_gpu, cap, abort_on_error, yields, lazy;
	struct lazy_plan *plan; /* NULL unless the job is in fact lazy: see lazy.h */
	int conflict_status;
	enum orphans orphans;
	int64_t limit_ms; /* 0 if there is none */
	int64_t kill_after_ms;
	int64_t max_idle_ms; /* 0 if there is none */
	bool has_budget; /* --mem */
	const char *report; /* a path, or NULL */
	int warning; /* the signal to send before the limit, or 0 */
	int64_t warning_ms; /* how long before */
	bool reserves, json; /* for `gpulock reserve` */
	struct process owner; /* likewise, from --pid; its PID is 0 if there is none */
	struct process starter; /* the parent, under ORPHANS_KILL; its PID is 0 if there is none */
};

/* Describes the lock in `request`, for `run` or `reserve`. False after a complaint. */
bool options_parse(int argc, char **argv, struct gpulock_request *request,
		   struct run_options *options);

/* warning.c */

/* Parses the value of --signal. Returns 0, or a negative errno with a message. */
int warning_parse(const char *text, int *number, int64_t *before_ms);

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
/* Waits until the process has ended or, if `or_signal`, a signal is pending. True if it has ended.
 */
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
/* For a status that is gpulock's and not the command's: returns it, or dies of SIGABRT if told to.
 */
int own_status(const struct run_options *options, int status);

/* wrapper.c, keeper.c and job.c */

#define MAX_OTHERS 1024
#define MAX_NOTICES 32
#define NOTICE_SIZE 400

/* What the job's watchers have found. */
struct findings {
	_Atomic int64_t next_look; /* NEVER if the job is not watched */
	int64_t last_look;
	_Atomic enum ending verdict; /* why the keeper is to end the job, or 0 */
	_Atomic bool lost_stray, lost_command; /* one was ended; and it was the command */
	_Atomic size_t notice_count, other_count;
	struct conduct conduct;
	char notices[MAX_NOTICES][NOTICE_SIZE]; /* the latest, for the wrapper to print */
	struct other {
		pid_t pid;
		uid_t uid;
		bool outsider;
	} others[MAX_OTHERS]; /* that have computed on its cards */
};

/* In memory that all four processes share. The keeper sends SIGCHLD when it has news. */
struct job {
	const struct run_options *options;
	const char *const *changes; /* to the command's environment */
	pid_t wrapper;
	uint64_t reservation; /* the digest of its token if it is one: see reserve/reserve.h */
	_Atomic pid_t command, sentry; /* 0 while there is none */

	/* The start. */
	int gate[2]; /* a pipe: the command starts once the other three have closed it */
	_Atomic bool early[NSIG]; /* signals that came before the command existed */
	_Atomic bool stamped; /* the record names the command, or had no room to */
	_Atomic bool
		failed; /* the status is ours: the exec failed, or how the command ended is lost */

	/* What has become of the command. */
	_Atomic int stop; /* the signal that it is stopped by, else 0 */
	_Atomic bool stop_is_new; /* until the wrapper has acted on it */
	_Atomic int status; /* from wait(), once it has ended */
	_Atomic bool ended;
	_Atomic pid_t worker; /* who keeps the lock held after that */
	_Atomic bool worker_on_card; /* and not just busy */
	char leftovers[256]; /* who outlives it without the lock, in words */
	_Atomic bool releasing; /* the slot may be someone else's by now */

	/* A TERM that was sent to `gpulock run` by some other program. */
	_Atomic int64_t term_time; /* or 0 */
	_Atomic pid_t term_reached; /* the group that it went to as a whole, or NO_GROUP */
	_Atomic pid_t group; /* the command's process group at that time */

	/* Ending the whole job. Times are NEVER until they are known. */
	_Atomic int64_t warning_time, deadline, kill_time;
	_Atomic int64_t extended_ms; /* its limit, once that has been moved; else 0 */
	_Atomic bool ending, ending_begun, out_of_time, cancelled;
	_Atomic uid_t canceller;
	_Atomic enum ending ended_for; /* the watcher's verdict, once the keeper has acted on it */

	/* A lazy job. */
	struct grants {
		char keys[MAX_DEVICES * KEY_SIZE]; /* every card that it has had */
		uint32_t count, weight;
		int64_t queued, started, taken; /* of the first: two dates, and by the clock */
		int64_t held, held_since; /* under those that are over; and 0 if all are */
	} grants;
	_Atomic int refusal; /* EXIT_NOT_OBTAINED or EXIT_TROUBLE once a process has got no cards */
	char refusal_text[MESSAGE_SIZE];

	_Atomic bool watching_leftovers; /* the keeper stays, though it has released the lock */
	_Atomic bool reported;
	struct findings findings;
};

/* Runs the command under `lock`, and ends as that does. */
_Noreturn void wrapper_run(struct gpulock_lock *lock, const struct run_options *options,
			   int64_t deadline);
_Noreturn void keeper_run(struct gpulock_lock *lock, struct job *job);

/* From TERM to KILL. */
static inline int64_t grace_of(const struct job *job)
{
	return job->options->kill_after_ms * MILLISECOND;
}

/* NULL if there is no memory. */
struct job *job_new(const struct run_options *options, int64_t deadline);
/* Each change is NAME=VALUE, or a NAME to remove. Returns 0 or -1. */
int job_change_environment(const char *const *changes);
/* Closes the caller's ends of the gate, first leaving its pending signals for the command. */
void job_open_gate(struct job *job);
/* Waits at the gate, then becomes the command. */
_Noreturn void job_execute(struct job *job);
/* Closes what the caller of `gpulock run` left open, so that no pipe or mount is kept busy. */
void job_drop_inheritance(void);
/* Is the command stopped now? A keeper that was killed may not have noted the last change. */
bool job_is_stopped(const struct job *job);
/* Has the run fail, as a process got no cards. It takes that error, and the thread's message. */
void job_note_refusal(struct job *job, int error);
/* Records what wait() said of a child, if that is the command or the sentry. */
void job_note(struct job *job, pid_t child, int status);

/* report.c */

/* Asks for a report in that file. Returns 0, or a negative errno with a message. */
int report_open(const char *path, const struct gpulock_request *request);
void report_grant(const struct gpulock_lock *lock);
void report_lazy_grant(struct job *job, const struct gpulock_lock *lock);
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

/* ending.c */

/*
 * From `gpulock extend`, with the new limit in these units. The keeper of an older release may pass
 * the signal on, and this one does no harm.
 */
#define SIGNAL_EXTEND SIGURG
#define EXTEND_UNIT_MS 100

/* Starts zeroed, but for what `processes` is to find. */
struct termination {
	struct family processes;
	bool begun; /* by this process */
	int64_t group_kill_time; /* 0 until the command's process group is being ended */
	int empty_searches; /* of that group, in a row */
};

bool starter_is_gone(const struct run_options *options);
/* Is it a TERM by which `cancel`, or an enclosing job, asks us to end the job? Notes that. */
bool ending_note(struct job *job, const siginfo_t *info);
/* Notes any other TERM. `reached` is the group that it went to as a whole, or NO_GROUP. */
void ending_note_term(struct job *job, pid_t reached);
/* Sends the warning, TERM or KILL if that is due, and returns when to call it again. */
int64_t ending_advance(struct termination *ending, struct job *job);
/* Has ending_advance() end the whole job from now on, for a cause that the keeper has found. */
void ending_start(struct job *job, enum ending cause);
/* The same for what a terminated command left in its process group. NEVER once that is gone. */
int64_t ending_advance_group(struct termination *ending, struct job *job);

/* workers.c */

/* One of the family that uses a locked device, preferring `known`; 0 if there is none. */
pid_t worker_find(const struct gpulock_lock *lock, const struct family *family, pid_t known,
		  int64_t until);
/* Adds all of the family that compute on one. It takes better evidence, as they may be ended. */
void workers_add(const struct gpulock_lock *lock, const struct family *family, struct family *work);
/* Has it started CUDA or ROCm? An editor or a monitor has a GPU open too, but not for that. */
bool may_compute(const struct relative *process);
/* A survey that has had until then to answer; NULL if there is no driver to ask. */
struct survey *driver_ask(const struct inventory *inventory, const struct selection *selection,
			  int64_t until);

/* activity.c */

/* Tells whether processes that are on no card are busy getting there. Starts zeroed. */
struct activity {
	int64_t since, sampled; /* when the watch began, and when it last took a sample */
	int64_t next; /* when to look again */
	int64_t until; /* when they will count as asleep; 0 before the first sample */
	uint64_t ticks, bytes; /* the CPU time that they had used by then, and what they had read */
	bool was_running;
	pid_t busiest; /* 0 until they are seen to be busy */
};

/* False once they count as asleep, or have been busy for too long. */
bool activity_watch(struct activity *activity, const struct family *family, int64_t now);

/* supervisor.c */

/* Whoever holds the lock for the job: the keeper or, if that is killed, the wrapper. */
struct supervisor {
	struct gpulock_lock *lock;
	struct job *job;
	struct termination ending;
	struct activity activity;
	struct relative named; /* in the record, once the command has ended */
	int64_t command_end, next_card_check;
	pid_t on_card;
	pid_t user; /* of a lazy job: a process that has the cards or waits for them, or 0 */
	int64_t next_witness; /* when to note in the record that the job is still there */
};

/* `strangers`, unless NULL, are children of the caller that are no part of the job. */
void supervisor_init(struct supervisor *supervisor, struct gpulock_lock *lock, struct job *job,
		     const struct family *strangers);
/* Does what is due. False once the lock can go; otherwise *wake is when to call it again. */
bool supervisor_advance(struct supervisor *supervisor, int64_t *wake);
/* Like signal_take(), but serves `gpulock extend`, and also returns when the process that keeps the
 * lock held has ended. */
int supervisor_wait(struct supervisor *supervisor, siginfo_t *info, int64_t until);
/* To the command or, once that has ended, to what it left; but not to the group `reached`. */
void supervisor_pass_on(struct supervisor *supervisor, int number, pid_t reached);
void supervisor_release(struct supervisor *supervisor);

/* yield.c */

/* Ends a job that has to give way, and returns when to call this again. */
int64_t yield_advance(struct supervisor *supervisor);

/* terminal.c */

/* Notes the state of the terminal, if the job has one to itself. */
void terminal_save(void);
/* Puts that back, unless the terminal is someone else's by now. */
void terminal_restore(void);

#endif
