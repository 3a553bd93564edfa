// SPDX-License-Identifier: MIT
/* A reservation's keeper. It is nobody's ancestor, so it looks for its job when it has to. */
#include <stdio.h>
#include <sys/wait.h>

#include "reserve/reserve.h"
#include "run/watch.h"

#define LOOK_AGAIN (100 * MILLISECOND)

struct keeper {
	struct supervisor supervisor;
	struct watching watch;
	struct family work; /* as of the last search */
	struct family offspring; /* the owner and its descendants */
	int64_t unwanted_since; /* from then on it lasts only while there is work; or 0 */
	int64_t next_search, next_census;
	bool ended_from_outside; /* by the `run` that it is in, which terminates its processes
				    itself */
};

/* Has any of the work that was found yet to end? */
static bool work_goes_on(struct keeper *keeper)
{
	family_refresh(&keeper->work);
	for_each_member (process, &keeper->work)
		if (!process->has_ended)
			return true;
	return false;
}

static bool find_work(struct keeper *keeper)
{
	reservation_find_work(keeper->supervisor.job, keeper->supervisor.lock, &keeper->offspring,
			      &keeper->work);
	return work_goes_on(keeper);
}

static void explain(const struct job *job, const struct relative *process)
{
	char line[128], user[USER_SIZE];

	gpulock_user_name(gpulock_user_outside(job->canceller), user);
	snprintf(line, sizeof(line), "pid %d is ended, as its reservation %s%s", process->pid,
		 job->cancelled ? "was cancelled by " : "is over", job->cancelled ? user : "");
	relative_tell(process, line);
}

/* False once none is left. What starts meanwhile is found when the rest has gone. */
static bool end_work(struct keeper *keeper, int64_t now)
{
	const struct job *job = keeper->supervisor.job;
	struct cause cause = { REASON_END, MAX(job->kill_time - now, 0) };

	if (!work_goes_on(keeper) || now >= keeper->next_search) {
		bool is_first = !keeper->work.count;

		keeper->next_search = now + SECOND;
		if (!find_work(keeper))
			return false;
		if (is_first && !keeper->ended_from_outside)
			explain(job, keeper->work.members);
	}
	if (!keeper->ended_from_outside)
		family_terminate(&keeper->work, NULL, cause);
	if (now >= job->kill_time)
		family_signal(&keeper->work, SIGKILL, cause, NO_GROUP);
	return true;
}

static bool has_work(struct keeper *keeper, int64_t now)
{
	if (work_goes_on(keeper) && now < keeper->next_search)
		return true;
	keeper->next_search = now + search_gap_after(now - keeper->unwanted_since);
	family_free(&keeper->work);
	return find_work(keeper);
}

/* Once the owner has gone, nothing would show whose its workers were. */
static void follow_owner(struct keeper *keeper, int64_t now)
{
	struct supervisor *supervisor = &keeper->supervisor;

	if (now >= keeper->next_census) {
		family_add(&keeper->offspring, &supervisor->named);
		family_update(&keeper->offspring);
		keeper->next_census = now + search_gap_after(now - supervisor->lock->hold->taken);
	}
	if (!relative_is_gone(&supervisor->named))
		return;
	supervisor->named.pid = 0;
	keeper->unwanted_since = now;
	private_lock_set_job(supervisor->lock, getpid());
}

/* False once the lock can go; otherwise *wake is when to call it again. */
static bool advance(struct keeper *keeper, int64_t *wake)
{
	struct supervisor *supervisor = &keeper->supervisor;
	struct job *job = supervisor->job;
	int64_t now = gpulock_clock_now();

	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	if (supervisor->named.pid)
		follow_owner(keeper, now);
	if (!job->ending && now >= job->deadline) {
		job->out_of_time = true;
		ending_start(job, ENDED_OUT_OF_TIME);
	}
	watch_step_aside(&keeper->watch, &supervisor->ending.processes);
	*wake = watch_advance(&keeper->watch, supervisor);
	if (job->ending) {
		if (!job->ending_begun)
			family_free(&keeper->work);
		job->ending_begun = true;
		*wake = now + LOOK_AGAIN;
		return end_work(keeper, now);
	}
	*wake = MIN(*wake, job->deadline);
	if (supervisor->named.pid || keeper->unwanted_since)
		*wake = MIN(*wake, now + SECOND / 2);
	return !keeper->unwanted_since || has_work(keeper, now);
}

/* False if the lock can go. */
static bool handle_signal(struct keeper *keeper, const siginfo_t *info)
{
	struct job *job = keeper->supervisor.job;
	struct relative asker;

	if (ending_note(job, info)) {
		keeper->ended_from_outside |= info->si_pid == getppid() && !job->ending_begun;
		/* `cancel` cannot tell which processes are ours, so the KILL is left to us. */
		if (job->cancelled)
			job->kill_time = MIN(job->kill_time, gpulock_clock_now() + grace_of(job));
	} else if (info->si_signo == SIGTERM && !keeper->unwanted_since) {
		keeper->unwanted_since = gpulock_clock_now();
	} else if (info->si_signo == SIGNAL_RELEASE && info->si_code == SI_QUEUE &&
		   info->si_value.sival_int == (int)(job->reservation & INT_MAX) &&
		   !relative_identify(&asker, info->si_pid)) {
		if (!job->ending)
			family_free(&keeper->work);
		if (!find_work(keeper))
			return false;
		relative_send(&asker, SIGNAL_REFUSAL, keeper->work.members->pid);
	}
	return true;
}

void reservation_keep(struct gpulock_lock *lock, struct job *job)
{
	struct keeper keeper = { 0 };
	siginfo_t info;
	int64_t wake;

	job_drop_inheritance();
	supervisor_init(&keeper.supervisor, lock, job, NULL);
	if (job->options->owner.pid &&
	    relative_identify(&keeper.supervisor.named, job->options->owner.pid))
		keeper.unwanted_since = gpulock_clock_now();
	watch_init(&keeper.watch, lock, job);
	while (advance(&keeper, &wake))
		if (supervisor_wait(&keeper.supervisor, &info, wake) > 0 &&
		    !handle_signal(&keeper, &info))
			break;
	job->ending = true;
	watch_step_aside(&keeper.watch, &keeper.supervisor.ending.processes);
	supervisor_release(&keeper.supervisor);
	_exit(0);
}
