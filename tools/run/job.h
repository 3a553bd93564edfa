/* SPDX-License-Identifier: MIT */
/* What the processes of one `gpulock run` know of their job. */
#ifndef GPULOCK_TOOLS_RUN_JOB_H
#define GPULOCK_TOOLS_RUN_JOB_H

#include <signal.h>

#include "run/options.h"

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
	_Atomic bool failed; /* the status is ours: the exec failed, or the real one is lost */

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

	/* For the report. Only a lazy job has more than one. */
	struct grants {
		char keys[MAX_DEVICES * KEY_SIZE]; /* every card that it has had */
		uint32_t count, weight;
		int64_t queued, started, taken; /* of the first: two dates, and by the clock */
		int64_t held, held_since; /* under those that are over; and 0 if all are */
	} grants;

	/* A lazy job. */
	_Atomic int refusal; /* EXIT_NOT_OBTAINED or EXIT_TROUBLE once a process has got no cards */
	char refusal_text[MESSAGE_SIZE];

	_Atomic bool watching_leftovers; /* the keeper stays, though it has released the lock */
	_Atomic bool reported;
	struct findings findings;
};

/* From TERM to KILL. */
static inline int64_t grace_of(const struct job *job)
{
	return job->options->kill_after_ms * MILLISECOND;
}

/* NULL if there is no memory. */
struct job *job_new(const struct run_options *options, int64_t deadline);
/* Sets the warning's time with it. */
void job_set_deadline(struct job *job, int64_t deadline, int64_t extended_ms);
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

#endif
