/* SPDX-License-Identifier: MIT */
/* How long a job keeps its lock, and how it is ended. */
#ifndef GPULOCK_TOOLS_RUN_SUPERVISOR_H
#define GPULOCK_TOOLS_RUN_SUPERVISOR_H

#include "family.h"
#include "run/job.h"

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

/* A search reads /proc and may start the driver, so the longer work stays, the less often. */
static inline int64_t search_gap_after(int64_t time)
{
	return MIN(MAX(time / 10, SECOND), 10 * SECOND);
}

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
/* Like signal_take(), but serves `gpulock extend`, and returns if the named process ends. */
int supervisor_wait(struct supervisor *supervisor, siginfo_t *info, int64_t until);
/* To the command or, once that has ended, to what it left; but not to the group `reached`. */
void supervisor_pass_on(struct supervisor *supervisor, int number, pid_t reached);
/* Releases the lock, if there is one, and tells the history how the grant ended. */
void supervisor_unlock(struct supervisor *supervisor, enum ending ending);
/* The same for good. */
void supervisor_release(struct supervisor *supervisor);

/* yield.c */

/* Ends a job that has to give way, and returns when to call this again. */
int64_t yield_advance(struct supervisor *supervisor);

#endif
