/* SPDX-License-Identifier: MIT */
/*
 * --lazy. The job starts on a lock that holds nothing. The driver calls the hook in each process
 * that starts CUDA, and that asks the keeper, as api/lazy.h describes. The keeper takes a real lock
 * for the first such process, and releases it after the last.
 */
#ifndef GPULOCK_TOOLS_RUN_LAZY_H
#define GPULOCK_TOOLS_RUN_LAZY_H

#include <pthread.h>

#include "private/lazy.h"
#include "run/watch.h"

struct lazy_plan {
	struct gpulock_request *request;
	size_t count; /* how many cards the job will get */
	char job[LAZY_HALF + LAZY_HALF + 1]; /* the value of LAZY_VARIABLE */
};

/* lazy_start.c, for the wrapper. */

/*
 * Sets options->plan, and makes the lock to start on, with the command's environment. Where the job
 * cannot be lazy, it says so and leaves the plan NULL. Returns 0, or a negative errno with a
 * message.
 */
int lazy_plan(struct gpulock_request *request, struct run_options *options,
	      struct gpulock_lock **lock);

/* lazy.c, for the keeper. All but the first do nothing without a plan. */

/* Comes after the last fork of a process that does not exec, and before the command starts. */
int lazy_listen(const struct job *job);
/* Gives up the empty lock. From then on, the supervisor's is NULL while the job holds nothing. */
void lazy_begin(struct supervisor *supervisor, struct watching *watch);
/* Answers the job's processes, takes or releases the lock, and returns when to call this again. */
int64_t lazy_advance(struct supervisor *supervisor, struct watching *watch);
void lazy_end(struct supervisor *supervisor, struct watching *watch);

/* lazy_wait.c: waiting for the lock in a thread, which sends SIGIO when it has news. */

struct lazy_wait {
	const struct run_options *options;
	_Atomic bool may_print;
	bool running;
	_Atomic bool queued, done;
	/* Once it is finished. */
	struct gpulock_lock *lock;
	int error;
	char message[MESSAGE_SIZE];

	pthread_t thread;
	struct progress progress;
	bool warned;
};

void lazy_wait_start(struct lazy_wait *wait);
/* Cuts it short unless it is done. It may have won the lock all the same. */
void lazy_wait_finish(struct lazy_wait *wait);

/* lazy_mask.c */

/*
 * Finds the places among a job's `count` cards that a process's mask means, in order. `former` is
 * its GPULOCK_IDS. Before the grant `lock` is NULL, and a UUID is then taken for the first place.
 * Returns 0, or a negative errno with a message.
 */
int lazy_mask_read(const char *mask, const char *former, const struct gpulock_lock *lock,
		   size_t count, struct selection *places);
/* Adds the variables that show those places to a process, and let it lock within `lock`. */
int lazy_mask_write(struct gpulock_lock *lock, const struct selection *places,
		    struct buffer *changes);

#endif
