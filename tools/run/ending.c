// SPDX-License-Identifier: MIT
/*
 * Ending a job from the top down. The command gets TERM, and may then end its children in its own
 * way. Any other process gets TERM once its parent is gone. KILL comes to all at once.
 */
#include "run/run.h"

/* Nothing tells us when a process has been orphaned, unless its parent was our child. */
#define LOOK_AGAIN (100 * MILLISECOND)
/* Whoever asks us to end the job sends KILL too, unless it is interrupted or loses sight of it. */
#define LEFT_TO_SENDER SECOND

bool starter_is_gone(const struct run_options *options)
{
	return options->starter.pid && gpulock_process_liveness(&options->starter) == PROCESS_GONE;
}

bool ending_note(struct job *job, const siginfo_t *info)
{
	struct cause cause = cause_of(info);
	int64_t start;

	if (info->si_signo != SIGTERM || cause.reason < REASON_END)
		return false;
	/* Our own grace could cut short that of a nested job, or a `cancel` within ours. */
	start = gpulock_clock_now() + LEFT_TO_SENDER + MAX(cause.grace - grace_of(job), 0);
	job->kill_time = MIN(job->kill_time, MIN(start, job->deadline) + grace_of(job));
	if (cause.reason == REASON_CANCEL && !job->cancelled) {
		job->canceller = info->si_uid;
		job->cancelled = true;
		/* Filler that has yielded is started again. */
		if (job->ended_for == ENDED_YIELDED)
			job->ended_for = ENDED_RELEASED;
	}
	job->ending = true;
	return true;
}

void ending_start(struct job *job, enum ending cause)
{
	job->ended_for = cause;
	job->kill_time = gpulock_clock_now() + grace_of(job);
	job->ending = true;
}

void ending_note_term(struct job *job, pid_t reached)
{
	if (!job->ended)
		job->group = getpgid(job->command);
	/* The keeper can hear of one TERM twice, and only the first time whom it reached. */
	if (reached != NO_GROUP || !job->ended)
		job->term_reached = reached;
	job->term_time = gpulock_clock_now();
}

static bool is_in_group(const struct relative *process, pid_t group)
{
	return !gpulock_proc_is_outer() && getpgid(process->pid) == group;
}

/* Many programs give up saving their work at a second TERM. */
static bool had_term_lately(const struct job *job, const struct relative *process, int64_t now)
{
	return job->term_time && now < job->term_time + grace_of(job) &&
	       (process->pid == job->command || is_in_group(process, job->term_reached));
}

static void begin(struct termination *ending, struct job *job, int64_t now)
{
	for_each_member (member, &ending->processes) {
		/* A keeper that began, and was killed, has terminated its children. */
		if (job->ending_begun ? member->stat.parent == ending->processes.adopter
				      : had_term_lately(job, member, now))
			member->had_term = true;
	}
	ending->begun = true;
	job->ending_begun = true;
}

/* Terminates or kills those that are not spared, and returns when to do so again. */
static int64_t end_processes(struct termination *ending, struct job *job, int64_t kill_time)
{
	int64_t now = gpulock_clock_now();
	struct cause cause = { REASON_END, MAX(kill_time - now, 0) };
	bool is_first = !ending->begun;

	if (is_first)
		begin(ending, job, now);
	family_terminate(&ending->processes, NULL, cause);
	/* A parent may be waiting for a child that is stopped. */
	for_each_member (member, &ending->processes)
		if (!member->is_spared && (is_first || now >= kill_time))
			relative_signal(member, now >= kill_time ? SIGKILL : SIGCONT, cause);
	/* Without /proc, the command is all that we know of. */
	if (!job->ended && (now >= kill_time || (is_first && !ending->processes.count)))
		kill(job->command, now >= kill_time ? SIGKILL : SIGTERM);
	return now < kill_time ? MIN(kill_time, now + LOOK_AGAIN) : now + LOOK_AGAIN;
}

/* Under --orphans=kill, nothing outlives the command, the wrapper, or whoever started that. */
static bool is_abandoned(const struct job *job)
{
	return job->options->orphans == ORPHANS_KILL &&
	       (job->ended || (getpid() != job->wrapper && getppid() != job->wrapper) ||
		starter_is_gone(job->options));
}

int64_t ending_advance(struct termination *ending, struct job *job)
{
	int64_t now = gpulock_clock_now(), wake = NEVER;

	if (now >= job->warning_time) {
		job->warning_time = NEVER;
		if (!job->ended && !job->ending)
			kill(job->command, job->options->warning);
	}
	if (job->kill_time == NEVER && (now >= job->deadline || is_abandoned(job))) {
		job->out_of_time = now >= job->deadline;
		job->ending = true;
		job->kill_time = now + grace_of(job);
	}
	/* The wrapper tells us when the starter has gone, but it may be stopped. */
	if (job->options->starter.pid)
		wake = now + SECOND;
	if (!job->ending)
		return MIN(wake, MIN(job->warning_time, job->deadline));
	family_update(&ending->processes);
	for_each_member (member, &ending->processes)
		member->is_spared = false;
	return end_processes(ending, job, job->kill_time);
}

/* If all of the job is under nohup, that singles out no process. */
static bool is_detached(const struct family *family, const struct relative *process, pid_t group)
{
	const struct relative *parent = family_member(family, process->stat.parent);

	return (parent && parent->is_spared) || !is_in_group(process, group) ||
	       (relative_ignores(process, SIGHUP) && !signal_was_ignored(SIGHUP));
}

int64_t ending_advance_group(struct termination *ending, struct job *job)
{
	bool any = false;

	if (!job->term_time || ending->empty_searches >= 2)
		return NEVER;
	if (!ending->group_kill_time)
		ending->group_kill_time = gpulock_clock_now() + grace_of(job);
	family_update(&ending->processes);
	for_each_member (member, &ending->processes) {
		member->is_spared = is_detached(&ending->processes, member, job->group);
		any |= !member->is_spared;
	}
	/* A search can miss the child of a process that exits meanwhile, so it takes two. */
	ending->empty_searches = any ? 0 : ending->empty_searches + 1;
	return any ? end_processes(ending, job, ending->group_kill_time) : gpulock_clock_now();
}
