/* SPDX-License-Identifier: MIT */
/*
 * Watching a job on its cards. The keeper starts a watcher, a child that asks the driver and
 * applies the rules of policy/conduct.h. So a driver that hangs or crashes costs the watching and
 * no more.
 */
#ifndef GPULOCK_TOOLS_RUN_WATCH_H
#define GPULOCK_TOOLS_RUN_WATCH_H

#include "run/run.h"

#define WATCH_GAP (5 * SECOND) /* between looks at an old job, or after a failure */

/* What is watched. A watcher has a copy, as of when it was started. */
struct watching {
	struct job *job;
	pid_t keeper;
	int64_t taken; /* when the lock was taken, or released */
	int64_t began; /* the uptime at the grant */
	char *directory;
	struct inventory *inventory; /* NULL until it is needed */
	struct path *paths; /* for each device, how the job holds it; empty if it does not */
	bool released;

	struct child child;
	struct family watcher; /* that child, until it has been collected */
	bool wrote_idle;
};

/* watch.c, for the keeper. */

void watch_init(struct watching *watch, const struct gpulock_lock *lock, struct job *job);
/* Ends the watcher if the job is being ended, or if nothing else is left of it. */
void watch_step_aside(struct watching *watch, struct family *processes);
/* Starts a watcher if one is due, acts on its findings, and returns when to call this again. */
int64_t watch_advance(struct watching *watch, struct supervisor *supervisor);
/* For a lock that the job has taken since it began, or NULL once it holds nothing. */
void watch_follow(struct watching *watch, const struct gpulock_lock *lock);
/* Releases the lock, and stays for a while if the job has left processes that could stray. */
void watch_release(struct watching *watch, struct supervisor *supervisor);

/* watcher.c */

/* For gpulock_child_start(), with the above. It returns when the driver should be closed. */
void watcher_run(void *data, int socket);

/* sample.c */

/* The most holders that any of the job's cards has. */
size_t sample_crowd(const struct watching *watch, const struct directory *dir);
/* Does someone outside the job wait, in this lock directory, for room that the job takes up? */
bool sample_is_wanted(const struct watching *watch, const struct directory *dir);
/* Sets a reading against the locks, and notes others on the job's cards. Needs sample->time. */
int sample_take(const struct watching *watch, const struct directory *dir,
		const struct reading *reading, struct job_sample *sample);

#endif
