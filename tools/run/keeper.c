// SPDX-License-Identifier: MIT
/* The keeper: starts the command, passes signals on to it, and holds the lock for the job. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/lazy.h"

/* The last sender of each signal that the keeper got itself. */
static pid_t sent_to_keeper[NSIG];

static void start_command(struct gpulock_lock *lock, struct job *job)
{
	pid_t pid;
	int error;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGCHLD);
	pid = private_lock_fork_job(lock);
	if (!pid)
		job_execute(job);
	if (pid < 0) {
		trouble();
		job->releasing = true;
		gpulock_release(lock);
		_exit(EXIT_TROUBLE);
	}
	job->command = pid;
	sentry_start(job);
	setsid();
	/* `cancel` looks for this name as soon as the record leads it here. */
	prctl(PR_SET_NAME, KEEPER_NAME);
	error = job->options->plan ? lazy_listen(job) : private_lock_set_job(lock, pid);
	job->stamped = !error || is_out_of_space(error);
	if (!job->stamped)
		trouble();
	else if (error && !job->options->quiet)
		complain("%s; the lock holds, but others cannot see whose it is",
			 gpulock_message());
	job_open_gate(job);
}

static void signal_wrapper(const struct job *job, int number)
{
	/* Once the wrapper is gone, its PID may be anyone's. */
	if (getppid() == job->wrapper)
		kill(job->wrapper, number);
}

static void note_signal(struct job *job, const siginfo_t *info)
{
	if (!ending_note(job, info))
		sent_to_keeper[info->si_signo] = signal_sender(info);
}

static void note_if_pending(struct job *job, int number)
{
	siginfo_t info;

	if (number != SIGNAL_RELAY && signal_take_one(number, &info))
		note_signal(job, &info);
}

/* The process group that has had this signal already, or NO_GROUP. */
static pid_t group_reached(struct job *job, struct relay relay)
{
	pid_t sender, ignored;
	bool in_group = sentry_take(job, relay.number, &sender) && sender == relay.sender, by_name;

	/* A SIGCONT for the wrapper alone wiped out its stop signals, but not the sentry's. */
	if (relay.number == SIGCONT) {
		sentry_take(job, SIGTSTP, &ignored);
		sentry_take(job, SIGTTIN, &ignored);
		sentry_take(job, SIGTTOU, &ignored);
	}
	/* The keeper is outside the group. Whoever signals it too goes by name, as pkill does. */
	note_if_pending(job, relay.number);
	by_name = relay.sender && sent_to_keeper[relay.number] == relay.sender;
	sent_to_keeper[relay.number] = 0;
	/* The sentry's copy may be of a signal from before the command started. */
	if (atomic_exchange(&job->early[relay.number], false) || by_name)
		return NO_GROUP;
	return in_group && job->sentry ? getpgid(job->sentry) : NO_GROUP;
}

/* A TERM for the group can end the command before the wrapper has told us of it. */
static void note_group_term(struct job *job)
{
	pid_t sender;

	if (sentry_take(job, SIGTERM, &sender) && job->sentry && !signal_was_ignored(SIGTERM))
		ending_note_term(job, getpgid(job->sentry));
}

static void collect(struct job *job)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
		bool is_command = pid == job->command && !job->ended, was_stopped = job->stop;

		job_note(job, pid, status);
		if (!is_command)
			continue;
		/* The caller's shell sees only the wrapper, so that stops and goes on with it. */
		if (was_stopped)
			signal_wrapper(job, SIGCONT);
		if (job->stop)
			signal_wrapper(job, SIGCHLD);
		if (job->ended)
			note_group_term(job);
	}
	/* A request to end the job may be pending, even if it is what ended the command. */
	note_if_pending(job, SIGTERM);
}

/* Only the command's parent knows that it is not yet collected, so signals go through here. */
static void handle_signal(struct supervisor *supervisor, const siginfo_t *info)
{
	struct job *job = supervisor->job;
	struct relay relay;

	if (!relay_receive(job, info, &relay)) {
		note_signal(job, info);
	} else if (relay.number != SIGSTOP) {
		pid_t reached = group_reached(job, relay);

		if (relay.forward)
			supervisor_pass_on(supervisor, relay.number, reached);
	} else if (job->stop == SIGSTOP) {
		signal_wrapper(job, SIGSTOP);
	}
}

/* False once the lock can go; otherwise *wake is when to call it again. */
static bool advance(struct supervisor *supervisor, struct watching *watch, int64_t *wake)
{
	int64_t next_look, lazy_wake;

	collect(supervisor->job);
	lazy_wake = lazy_advance(supervisor, watch);
	watch_step_aside(watch, &supervisor->ending.processes);
	if (!supervisor_advance(supervisor, wake))
		return false;
	*wake = MIN(*wake, lazy_wake);
	next_look = watch_advance(watch, supervisor);
	*wake = MIN(*wake, next_look);
	next_look = yield_advance(supervisor);
	*wake = MIN(*wake, next_look);
	return true;
}

void keeper_run(struct gpulock_lock *lock, struct job *job)
{
	struct supervisor supervisor;
	struct watching watch;
	siginfo_t info;
	int64_t wake;

	start_command(lock, job);
	job_drop_inheritance();
	supervisor_init(&supervisor, lock, job, NULL);
	watch_init(&watch, lock, job);
	lazy_begin(&supervisor, &watch);
	while (advance(&supervisor, &watch, &wake)) {
		/* The wrapper does not stay for workers, and prints what the watcher has to say. */
		if (job->worker || job->findings.notice_count || job->options->plan)
			signal_wrapper(job, SIGCHLD);
		if (supervisor_wait(&supervisor, &info, wake) > 0)
			handle_signal(&supervisor, &info);
	}
	note_if_pending(job, SIGTERM);
	lazy_end(&supervisor, &watch);
	watch_release(&watch, &supervisor);
	_exit(0);
}
