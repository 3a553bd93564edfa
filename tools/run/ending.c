// SPDX-License-Identifier: MIT
/* Ending the whole job: TERM, then KILL. The keeper does it or, if that is killed, the wrapper. */
#include "run/run.h"

/* A process may be forked just as its parent is killed. */
#define KILL_AGAIN (50 * MILLISECOND)
/* `cancel` sends the KILL itself, unless it is interrupted or has lost sight of a process. */
#define LEFT_TO_CANCEL SECOND

bool starter_is_gone(const struct run_options *options)
{
	return options->starter.pid && gpulock_process_liveness(&options->starter) == PROCESS_GONE;
}

bool ending_covers_all(const struct job *job)
{
	return job->options->orphans != ORPHANS_GPU || job->kill_time != NEVER;
}

void ending_note(struct job *job, const siginfo_t *info)
{
	int64_t own = job->options->kill_after_ms * MILLISECOND, start;

	if (info->si_signo != SIGTERM || reason_of(info) < REASON_END)
		return;
	job->had_term = true;
	if (reason_of(info) != REASON_CANCEL)
		return;
	/* Our own grace alone could cut short that of a nested job, or a `cancel` within ours. */
	start = gpulock_clock_now() + LEFT_TO_CANCEL + MAX(grace_in(info) - own, 0);
	job->kill_time = MIN(job->kill_time, MIN(start, job->deadline) + own);
	job->cancelled = true;
}

static void signal_all(const struct job *job, int number, const struct family *strangers)
{
	struct family family;

	family_find(&family, job->sentry, strangers);
	family_signal(&family, number, REASON_END, 0);
	if (number == SIGTERM)
		family_signal(&family, SIGCONT, REASON_END, 0);
	/* Without /proc, the command is all that we know of. */
	if (!family.count && !job->ended)
		kill(job->command, number);
	family_free(&family);
}

int64_t ending_advance(struct job *job, bool wrapper_gone, const struct family *strangers)
{
	const struct run_options *options = job->options;
	int64_t now = gpulock_clock_now();

	if (job->kill_time == NEVER) {
		job->out_of_time = now >= job->deadline;
		/* The wrapper tells us when the starter has gone, but it may be stopped. */
		if (!job->out_of_time &&
		    (options->orphans != ORPHANS_KILL ||
		     !(job->ended || wrapper_gone || starter_is_gone(options))))
			return options->starter.pid ? MIN(job->deadline, now + SECOND)
						    : job->deadline;
		job->kill_time = now + options->kill_after_ms * MILLISECOND;
		if (!job->had_term)
			signal_all(job, SIGTERM, strangers);
	}
	if (now < job->kill_time)
		return job->kill_time;
	signal_all(job, SIGKILL, strangers);
	return gpulock_clock_now() + KILL_AGAIN;
}
