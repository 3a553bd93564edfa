// SPDX-License-Identifier: MIT
/* --yield: the keeper looks whether its job is in the way, as no waiter may signal it. */
#include "run/run.h"

/* Seeing that no ordinary request waits is cheap. Planning for those that do is less so. */
#define GAP_IF_QUIET (200 * MILLISECOND)
#define GAP_IF_QUEUED (600 * MILLISECOND)
/* A waiter polls for other directories and for memory, so its need shows for a while too long. */
#define TIME_TO_TAKE SECOND

static int64_t next_look, next_witness, wanted_since;

/* Helpers that are on their way out must not turn a finished job into one to be run again. */
static bool has_finished(const struct job *job)
{
	return job->ended && !job->ending && !job->worker && job->options->orphans == ORPHANS_GPU;
}

static bool must_yield(const struct gpulock_lock *lock, int64_t now)
{
	enum demand demand = private_filler_demand(lock);

	next_look = now + (demand == DEMAND_NONE ? GAP_IF_QUIET : GAP_IF_QUEUED);
	if (demand != DEMAND_UNSEEN)
		wanted_since = 0;
	else if (!wanted_since)
		wanted_since = now;
	return demand == DEMAND_NOW || (wanted_since && now - wanted_since >= TIME_TO_TAKE);
}

int64_t yield_advance(struct supervisor *supervisor)
{
	struct gpulock_lock *lock = supervisor->lock;
	struct job *job = supervisor->job;
	int64_t now = gpulock_clock_now();

	if (!job->options->yields || !lock)
		return NEVER;
	if (now >= next_witness) {
		private_filler_witness(lock);
		next_witness = now + TICK;
	}
	/* Whoever else ends the job may give it longer than it has told the waiters. */
	if (job->kill_time <= now + grace_of(job) + SECOND) {
		private_filler_leave(lock);
		return next_witness;
	}
	if (has_finished(job))
		return next_witness;
	if (now < next_look || !must_yield(lock, now))
		return MIN(next_look, next_witness);
	private_filler_leave(lock);
	ending_start(job, job->ending ? job->ended_for : ENDED_YIELDED);
	return now;
}
