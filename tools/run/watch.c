// SPDX-License-Identifier: MIT
/* The keeper's side of watching. Nothing here waits for the driver. */
#include "run/watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define LEFTOVER_TIME (600 * SECOND)

void watch_init(struct watching *watch, const struct gpulock_lock *lock, struct job *job)
{
	bool has_cards = !lock->name[0] && has_driver(&lock->inventory);

	*watch = (struct watching){
		.job = job, .keeper = getpid(), .taken = lock->hold->taken, .child = { -1, -1 }
	};
	job->findings.next_look = has_cards ? watch->taken + SECOND : NEVER;
}

static void copy_cards(struct watching *watch, const struct gpulock_lock *lock)
{
	*watch->inventory = lock->inventory;
	for (size_t i = 0; i < lock->selection.count; i++)
		private_lock_path(lock, i, &watch->paths[lock->selection.indices[i]]);
	watch->job->findings.conduct.time = lock->hold->record.began.uptime;
}

/* Copies what is needed of the lock, which the watching may outlast. False if it cannot go on. */
static bool prepare(struct watching *watch, const struct gpulock_lock *lock)
{
	struct findings *findings = &watch->job->findings;

	if (watch->inventory)
		return true;
	watch->directory = strdup(lock->hold->dir.path);
	watch->paths = calloc(MAX_DEVICES, sizeof(*watch->paths));
	if (watch->directory && watch->paths && !gpulock_proc_is_outer())
		watch->inventory = malloc(sizeof(*watch->inventory));
	if (!watch->inventory) {
		findings->next_look = NEVER;
		return false;
	}
	copy_cards(watch, lock);
	watch->began = lock->hold->record.began.uptime;
	return true;
}

void watch_follow(struct watching *watch, const struct gpulock_lock *lock)
{
	struct findings *findings = &watch->job->findings;

	if (findings->next_look == NEVER || !prepare(watch, lock))
		return;
	/* The watcher then finishes its look, and makes way for one that knows of the change. */
	gpulock_fd_close(&watch->child.fd);
	for (size_t i = 0; i < watch->inventory->count; i++) {
		/* None of the job was on the card, so whoever gets it next was there first. */
		if (watch->paths[i].depth)
			findings->conduct.listed[i] = gpulock_moment_now().uptime + 1000;
		watch->paths[i].depth = 0;
		findings->conduct.idle_since[i] = 0;
	}
	if (lock)
		copy_cards(watch, lock);
	watch->taken = gpulock_clock_now();
	findings->next_look = MIN(findings->next_look, watch->taken + SECOND);
}

static void refresh(struct watching *watch)
{
	family_refresh(&watch->watcher);
	if (watch->watcher.count)
		return;
	/* It has been collected, so its PID may be anyone's. */
	watch->child.pid = -1;
	gpulock_child_stop(&watch->child);
}

static void stop(struct watching *watch)
{
	refresh(watch);
	gpulock_child_stop(&watch->child);
	refresh(watch);
}

/* One that is stuck in the driver is left to it: another would only get stuck beside it. */
static int64_t start_if_due(struct watching *watch)
{
	struct findings *findings = &watch->job->findings;
	int64_t now = gpulock_clock_now();
	struct relative watcher;

	if (!watch->watcher.count && now >= findings->next_look) {
		findings->next_look = now + WATCH_GAP;
		if (!gpulock_child_start(&watch->child, watcher_run, watch) &&
		    (relative_identify(&watcher, watch->child.pid) ||
		     family_add(&watch->watcher, &watcher)))
			gpulock_child_stop(&watch->child);
	}
	return watch->watcher.count ? NEVER : findings->next_look;
}

void watch_step_aside(struct watching *watch, struct family *processes)
{
	const struct job *job = watch->job;

	refresh(watch);
	if (watch->watcher.count && job->ended)
		family_update(processes);
	if (job->ending || (job->ended && !processes->count))
		stop(watch);
	/* Without strangers, the kernel tells whether anything of the job is left. */
	if (!watch->watcher.count)
		processes->strangers = NULL;
}

/* A record loses this line whenever it names another process, so it is written again and again. */
static void publish_idleness(struct watching *watch, const struct gpulock_lock *lock)
{
	bool any = false;

	for (size_t i = 0; i < lock->selection.count; i++) {
		int64_t since = watch->job->findings.conduct.idle_since[lock->selection.indices[i]];

		if (since || watch->wrote_idle)
			private_lock_set_idle(lock, i, since);
		any |= since;
	}
	watch->wrote_idle = any;
}

int64_t watch_advance(struct watching *watch, struct supervisor *supervisor)
{
	struct job *job = watch->job;
	int64_t now = gpulock_clock_now(), wake;

	if (job->ending)
		return NEVER;
	if (job->findings.verdict) {
		ending_start(job, job->findings.verdict);
		return now;
	}
	if (!watch->inventory &&
	    (now < job->findings.next_look || !prepare(watch, supervisor->lock)))
		return job->findings.next_look;
	if (supervisor->lock)
		publish_idleness(watch, supervisor->lock);
	wake = start_if_due(watch);
	supervisor->ending.processes.strangers = &watch->watcher;
	return wake;
}

static bool is_nested(const struct watching *watch)
{
	for (size_t i = 0; i < watch->inventory->count; i++)
		if (watch->paths[i].depth > 1)
			return true;
	return false;
}

static bool has_leftovers(struct watching *watch, struct family *leftovers)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	refresh(watch);
	family_refresh(leftovers);
	if (!leftovers->count)
		family_update(leftovers);
	return leftovers->count;
}

void watch_release(struct watching *watch, struct supervisor *supervisor)
{
	struct family leftovers = { .adopter = watch->keeper, .strangers = &watch->watcher };
	int64_t until = gpulock_clock_now() + LEFTOVER_TIME;
	struct job *job = watch->job;
	/* What a nested job leaves is watched by the job around it. */
	bool stays = supervisor->ending.processes.count && !job->ending && job->wrapper != 1 &&
		     job->findings.next_look != NEVER && prepare(watch, supervisor->lock) &&
		     !is_nested(watch);
	siginfo_t info;

	supervisor_release(supervisor);
	if (getppid() != job->wrapper)
		report_job(job);
	if (!stays)
		return;
	job->watching_leftovers = watch->released = true;
	if (getppid() == job->wrapper)
		kill(job->wrapper, SIGCHLD);
	watch_follow(watch, NULL);
	while (gpulock_clock_now() < until && has_leftovers(watch, &leftovers)) {
		int64_t wake = start_if_due(watch);

		if (signal_take(&info, MIN(wake, until)) == SIGTERM)
			break;
	}
	family_free(&leftovers);
}
