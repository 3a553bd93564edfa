// SPDX-License-Identifier: MIT
/* How long the lock is held for a job. The keeper runs this or, if that is killed, the wrapper. */
#include <errno.h>
#include <sys/wait.h>

#include "run/run.h"

/* Helpers that are on their way out get this long to go, before they count as left behind. */
#define EXIT_TIME (100 * MILLISECOND)
#define LONGEST_UNSEEN (60 * SECOND)

void supervisor_init(struct supervisor *supervisor, struct gpulock_lock *lock, struct job *job,
		     const struct family *strangers)
{
	*supervisor = (struct supervisor){
		.lock = lock,
		.job = job,
		.ending.processes = { .adopter = self_in_proc(), .strangers = strangers },
	};
	if (!gpulock_proc_is_outer())
		supervisor->ending.processes.skip = job->sentry;
}

static bool stays_for_all(const struct job *job)
{
	return job->options->orphans != ORPHANS_GPU || job->ending;
}

/* All orphans of the job become our children, so with no child left there is no descendant. */
static bool has_descendants(struct supervisor *supervisor)
{
	struct family *processes = &supervisor->ending.processes;
	struct job *job = supervisor->job;
	siginfo_t info;

	/* The sentry stays for as long as signals are passed on to what the command left. */
	if (job->sentry && job->stamped && stays_for_all(job)) {
		family_update(processes);
		if (processes->count > gpulock_proc_is_outer())
			return true;
	}
	sentry_stop(job);
	processes->skip = 0;
	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT))
		return false;
	family_update(processes);
	return !processes->strangers || processes->count;
}

static bool name(struct supervisor *supervisor, const struct relative *process)
{
	if (!process || process->has_ended || gpulock_proc_is_outer() ||
	    (process->pid != supervisor->named.pid &&
	     gpulock_lock_set_pid(supervisor->lock, process->pid) == -ESRCH))
		return false;
	supervisor->named = *process;
	return true;
}

/* The record should name a process that lives, for `status` and in case all else is killed. */
static void name_survivor(struct supervisor *supervisor)
{
	if (supervisor->named.pid && !relative_is_gone(&supervisor->named))
		return;
	supervisor->named.pid = 0;
	for_each_member (member, &supervisor->ending.processes)
		if (name(supervisor, member))
			break;
}

static void name_worker(struct supervisor *supervisor, pid_t pid)
{
	struct job *job = supervisor->job;

	if (!name(supervisor, family_member(&supervisor->ending.processes, pid)))
		return;
	if (!job->worker)
		job->worker_on_card = supervisor->on_card;
	job->worker = pid;
}

static void check_card(struct supervisor *supervisor, int64_t now)
{
	supervisor->on_card = supervisor->job->options->plan
				      ? supervisor->user
				      : worker_find(supervisor->lock, &supervisor->ending.processes,
						    supervisor->on_card, supervisor->job->deadline);
	supervisor->next_card_check = now + search_gap_after(now - supervisor->command_end);
}

/* The default rule: is one of those that the command left on the card, or busy getting there? */
static bool has_workers(struct supervisor *supervisor, int64_t *wake)
{
	struct activity *activity = &supervisor->activity;
	struct job *job = supervisor->job;
	int64_t now = gpulock_clock_now();
	bool awake;

	*wake = supervisor->command_end + EXIT_TIME;
	if (now < *wake)
		return true;
	if (job->options->named || gpulock_proc_is_outer())
		return false;
	/* Nothing outlives PID 1. */
	awake = job->wrapper != 1 && activity_watch(activity, &supervisor->ending.processes, now);
	if (!awake || job->options->plan || now >= supervisor->next_card_check ||
	    (supervisor->on_card && supervisor->on_card != supervisor->named.pid))
		check_card(supervisor, now);
	if (supervisor->on_card) {
		*activity = (struct activity){ 0 };
		*wake = supervisor->next_card_check;
	} else {
		*wake = MIN(activity->next, supervisor->next_card_check);
	}
	return awake || supervisor->on_card;
}

/* For a job whose command has ended, and which is not being ended as a whole. */
static bool keep_for_leftovers(struct supervisor *supervisor, int64_t *wake)
{
	struct job *job = supervisor->job;
	pid_t worker;

	*wake = ending_advance_group(&supervisor->ending, job);
	if (*wake != NEVER || job->options->orphans != ORPHANS_GPU) {
		*wake = MIN(*wake, ending_advance(&supervisor->ending, job));
		return true;
	}
	if (!has_workers(supervisor, wake)) {
		if (!job->worker)
			family_describe(&supervisor->ending.processes, job->leftovers,
					sizeof(job->leftovers));
		return false;
	}
	worker = supervisor->on_card ? supervisor->on_card : supervisor->activity.busiest;
	if (worker && job->wrapper == 1) {
		/* They would die with PID 1 anyway, but perhaps later than the lock. */
		job->kill_time = 0;
		job->ending = true;
	} else if (worker) {
		name_worker(supervisor, worker);
	}
	/* Only now does the limit count: a sleeper must not turn a finished job into a late one. */
	if (worker)
		*wake = MIN(*wake, ending_advance(&supervisor->ending, job));
	return true;
}

bool supervisor_advance(struct supervisor *supervisor, int64_t *wake)
{
	struct job *job = supervisor->job;

	/* Once the sentry is collected, its PID may go to a process of the job. */
	if (!job->sentry)
		supervisor->ending.processes.skip = 0;
	if (job->ended) {
		if (!has_descendants(supervisor))
			return false;
		if (!supervisor->command_end)
			supervisor->command_end = gpulock_clock_now();
		name_survivor(supervisor);
		if (!job->ending && job->options->orphans != ORPHANS_KILL)
			return keep_for_leftovers(supervisor, wake);
	}
	*wake = ending_advance(&supervisor->ending, job);
	return true;
}

/* If the whole job is killed, or the power fails, it is charged up to the last of these. */
static int64_t witness_if_due(struct supervisor *supervisor)
{
	int64_t now = gpulock_clock_now(), age;

	if (!supervisor->lock)
		return NEVER;
	age = now - supervisor->lock->hold->taken;
	if (age >= SECOND && now >= supervisor->next_witness) {
		private_lock_witness(supervisor->lock);
		supervisor->next_witness = now + MIN(MAX(age / 10, SECOND), LONGEST_UNSEEN);
	}
	return MAX(supervisor->next_witness, now - age + SECOND);
}

static void extend(struct supervisor *supervisor, int64_t limit_ms)
{
	struct job *job = supervisor->job;
	int64_t deadline = supervisor->lock->hold->taken + limit_ms * MILLISECOND;
	bool was_warned = job->warning_time == NEVER;

	if (job->ending || deadline <= job->deadline || limit_ms > MAX_LIMIT_MS)
		return;
	job_set_deadline(job, deadline, limit_ms);
	/* A job that has had its warning gets another before the new limit, if there is time. */
	if (was_warned && job->warning_time <= gpulock_clock_now())
		job->warning_time = NEVER;
	private_lock_set_limit(supervisor->lock, limit_ms);
}

int supervisor_wait(struct supervisor *supervisor, siginfo_t *info, int64_t until)
{
	int64_t next_witness = witness_if_due(supervisor), wake = MIN(until, next_witness);
	int number;

	/* It need not be our child, so SIGCHLD would not tell. */
	if (supervisor->named.pid && until != NEVER) {
		process_await(supervisor->named.pid, true, wake);
		wake = 0;
	}
	number = signal_take(info, wake);
	if (number != SIGNAL_EXTEND || info->si_code != SI_QUEUE || !supervisor->lock)
		return number;
	extend(supervisor, (int64_t)info->si_value.sival_int * EXTEND_UNIT_MS);
	return -1;
}

static void note_term(struct job *job, pid_t reached)
{
	/* A TERM for the group can be heard of twice: from the sentry, and from the wrapper. */
	bool is_new = !job->term_time || gpulock_clock_now() > job->term_time + SECOND;

	ending_note_term(job, reached);
	if (job->ended && is_new && job->options->orphans == ORPHANS_WAIT)
		job->ending = true;
}

void supervisor_pass_on(struct supervisor *supervisor, int number, pid_t reached)
{
	struct family *processes = &supervisor->ending.processes;
	struct job *job = supervisor->job;

	/* Each process gets one TERM, and ending_advance() is sending those. */
	if (number == SIGTERM && job->ending)
		return;
	if (number == SIGTERM)
		note_term(job, reached);
	if (!job->ended) {
		if (getpgid(job->command) != reached)
			kill(job->command, number);
	} else if (number != SIGTERM &&
		   (stays_for_all(job) || (job->worker && getpid() == job->wrapper))) {
		family_update(processes);
		family_signal(processes, number, BECAUSE(REASON_PASS_ON), reached);
	}
}

void supervisor_unlock(struct supervisor *supervisor, enum ending ending)
{
	struct gpulock_lock *lock = supervisor->lock;

	if (!lock)
		return;
	lock->status = supervisor->job->status;
	lock->ending = ending;
	lock->measures = measures_of(supervisor->job);
	gpulock_release(lock);
	supervisor->lock = NULL;
}

void supervisor_release(struct supervisor *supervisor)
{
	supervisor->job->releasing = true;
	supervisor_unlock(supervisor, ending_of(supervisor->job));
	family_free(&supervisor->ending.processes);
}
