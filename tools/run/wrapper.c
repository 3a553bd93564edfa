// SPDX-License-Identifier: MIT
/* The wrapper, once it has the lock: stands in for the command until that has ended. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

#define EXIT_OUT_OF_TIME 124

struct wrapper {
	struct gpulock_lock *lock;
	struct job *job;
	pid_t keeper; /* 0 once that has ended */
	struct family strangers; /* children from before the job, as `2> >(tee log)` leaves */
	struct supervisor supervisor; /* in use once the keeper has been killed */
	size_t notices_shown;
};

/* Returns the keeper's PID, or -1 after a complaint. */
static pid_t start_keeper(struct gpulock_lock *lock, struct job *job)
{
	pid_t keeper = gpulock_lock_environment(lock, &job->changes);

	signals_block_all();
	/* If the keeper is killed, the command becomes our child. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	/* A keeper that is stopped at the limit has to be continued, even if we are stopped too. */
	signal_continue_at(job->deadline);
	if (!keeper)
		keeper = private_lock_fork_keeper(lock);
	if (!keeper)
		keeper_run(lock, job);
	if (keeper < 0)
		trouble();
	terminal_save();
	job_open_gate(job);
	return keeper;
}

static bool is_stop_signal(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_from_terminal(const siginfo_t *info)
{
	int number = info->si_signo;

	/* Not a hangup, which may reach the leader of the session alone. */
	return info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT ||
					      is_stop_signal(number) || number == SIGWINCH);
}

static void pass_on(struct wrapper *wrapper, const siginfo_t *info)
{
	struct relay relay = { info->si_signo, signal_sender(info), true };
	struct job *job = wrapper->job;
	pid_t sender = relay.sender ? relay.sender : -1;

	/* The limit has been moved since the timer was set. */
	if (info->si_code == SI_TIMER && gpulock_clock_now() < job->deadline) {
		signal_continue_at(job->deadline);
		job->stop_is_new = job_is_stopped(job);
		return;
	}
	/* If the sentry has continued us and the command is still stopped, we stop again. */
	if (sender == job->sentry)
		job->stop_is_new = job_is_stopped(job);
	if (relay.number == SIGCHLD || sender == job->wrapper || sender == wrapper->keeper ||
	    sender == job->sentry)
		return;
	if (ending_note(job, info) || cause_of(info).reason || sender == job->command ||
	    (signal_was_ignored(relay.number) && relay.number != SIGCONT))
		relay.forward = false;
	if (wrapper->keeper) {
		/* A SIGSTOP for the group also stops a keeper that has yet to call setsid(). */
		if (relay.number == SIGCONT)
			kill(wrapper->keeper, SIGCONT);
		relay_send(wrapper->keeper, relay);
	} else if (relay.forward) {
		/* With no sentry to ask, only the terminal's are known to have reached the group.
		 */
		supervisor_pass_on(&wrapper->supervisor, relay.number,
				   is_from_terminal(info) ? getpgrp() : NO_GROUP);
	}
}

/* Processes that have the cards keep them, but there is no telling whether others are refused. */
static void note_lost_keeper(struct job *job)
{
	complain("the lock's keeper was killed; no more processes of the job can get a GPU");
	job_note_refusal(job, failure(EIO, "its keeper was killed"));
}

/* Makes this process the keeper. False if the killed one was already releasing the lock. */
static bool take_over(struct wrapper *wrapper)
{
	struct job *job = wrapper->job;
	bool alone = !wrapper->strangers.count;
	siginfo_t info;

	if (job->releasing) {
		private_lock_finish_release(wrapper->lock);
		return false;
	}
	/* The keeper was killed between collecting the command and saying so. That PID is free. */
	if (!job->ended && waitid(P_PID, job->command, &info, WEXITED | WNOHANG | WNOWAIT)) {
		job_note(job, job->command, EXIT_TROUBLE << 8);
		job->failed = true;
	}
	/* `cancel` takes all that descends from a process of this name for the job. */
	if (alone)
		prctl(PR_SET_NAME, KEEPER_NAME);
	private_lock_take_over(wrapper->lock, job->ended || !job->stamped ? 0 : job->command);
	if (job->extended_ms)
		private_lock_set_limit(wrapper->lock, job->extended_ms);
	supervisor_init(&wrapper->supervisor, wrapper->lock, job,
			alone ? NULL : &wrapper->strangers);
	job->stop_is_new = job_is_stopped(job);
	if (!job->stamped)
		complain(
			"the lock's keeper was killed before the command started; nothing was run");
	else if (job->options->plan)
		note_lost_keeper(job);
	else if (!job->ended)
		complain("the lock's keeper was killed; this process holds the lock in its place");
	return true;
}

/* False when there is nothing more to wait for. */
static bool collect(struct wrapper *wrapper)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
		if (pid != wrapper->keeper) {
			job_note(wrapper->job, pid, status);
		} else if (WIFEXITED(status) || WIFSIGNALED(status)) {
			wrapper->keeper = 0;
			if (WIFEXITED(status) || !take_over(wrapper))
				return false;
		}
	}
	return !wrapper->keeper || !(wrapper->job->worker || wrapper->job->watching_leftovers);
}

static void show_notices(struct wrapper *wrapper)
{
	const struct findings *findings = &wrapper->job->findings;

	while (wrapper->notices_shown < findings->notice_count)
		complain("%.*s", NOTICE_SIZE,
			 findings->notices[wrapper->notices_shown++ % MAX_NOTICES]);
}

static void stop_with_command(struct job *job, pid_t keeper)
{
	sigset_t pending;
	int number;

	/* Stopping would wipe out a SIGCONT that has yet to be passed on. */
	if (!job->stop_is_new || (!sigpending(&pending) && sigismember(&pending, SIGCONT)))
		return;
	/* Only once for each stop, as a stopped or killed keeper cannot report the continue. */
	number = atomic_exchange(&job->stop_is_new, false) ? job->stop : 0;
	/* The keeper has to send SIGSTOP, as that cannot be raised and then withdrawn. */
	if (number == SIGSTOP && keeper)
		relay_send(keeper, (struct relay){ .number = SIGSTOP });
	else if (number)
		signal_stop(number, &job->stop);
}

/* A stopped keeper could neither end the job nor free the card. Returns when to look again. */
static int64_t wake_keeper_if_due(const struct job *job, pid_t keeper)
{
	int64_t now = gpulock_clock_now(), due = MIN(job->warning_time, job->deadline);

	if (now < due && !job->ending && !starter_is_gone(job->options))
		return due;
	kill(keeper, SIGCONT);
	return now + SECOND;
}

static void wait_for_end(struct wrapper *wrapper)
{
	static const _Atomic int always = true;
	struct job *job = wrapper->job;
	siginfo_t info;
	int64_t wake;

	while (collect(wrapper)) {
		show_notices(wrapper);
		if (wrapper->keeper) {
			wake = wake_keeper_if_due(job, wrapper->keeper);
		} else if (!supervisor_advance(&wrapper->supervisor, &wake)) {
			/* We have stayed for any workers, so there are none to speak of. */
			job->worker = 0;
			supervisor_release(&wrapper->supervisor);
			return;
		} else if (!job->options->plan) {
			int64_t next_look = yield_advance(&wrapper->supervisor);

			wake = MIN(wake, next_look);
		}
		/* With nobody to continue us, we could not keep a limit. */
		if (wrapper->keeper || job->sentry || wake == NEVER)
			stop_with_command(job, wrapper->keeper);
		if (supervisor_wait(&wrapper->supervisor, &info, wake) <= 0)
			continue;
		pass_on(wrapper, &info);
		/* There is no command to stop with, and the shell must have its terminal back. */
		if (job->ended && is_stop_signal(info.si_signo) &&
		    !signal_was_ignored(info.si_signo))
			signal_stop(info.si_signo, &always);
	}
}

static int end_as_cancelled(const struct job *job)
{
	char user[USER_SIZE];
	int status = job->status;

	gpulock_user_name(gpulock_user_outside(job->canceller), user);
	complain("the job was cancelled by %s", user);
	/* A script must not go on as if it had finished. */
	if (WIFEXITED(status) && WEXITSTATUS(status) && !job->options->abort_on_error)
		return WEXITSTATUS(status);
	return signal_die(WIFSIGNALED(status) ? WTERMSIG(status) : SIGTERM);
}

static void mention_leftovers(const struct job *job)
{
	if (job->worker && job->options->plan)
		complain("the command left pid %d at work; the lock is held while it uses a GPU",
			 job->worker);
	else if (job->worker && job->worker_on_card)
		complain("the command left pid %d with a GPU open; the lock is held until it ends",
			 job->worker);
	else if (job->worker)
		complain("the command left pid %d at work; the lock is held while it is busy or on "
			 "the GPU",
			 job->worker);
	else if (job->leftovers[0] && job->wrapper != 1)
		complain("left running without the lock: %s; use --orphans=wait or --orphans=kill",
			 job->leftovers);
}

static int end_like_command(const struct job *job)
{
	const struct run_options *options = job->options;
	char limit[UNITS_SIZE];
	int status = job->status;

	if (!job->ended || !job->stamped)
		return own_status(options, EXIT_TROUBLE);
	if (job->out_of_time || job->cancelled || job->ended_for ||
	    (job->ending && WIFSIGNALED(status)))
		terminal_restore();
	if (job->out_of_time) {
		complain("the job reached its time limit of %s, and was ended",
			 gpulock_format_time(limit, MAX(options->limit_ms, job->extended_ms)));
		return own_status(options, EXIT_OUT_OF_TIME);
	}
	if (job->ended_for == ENDED_YIELDED) {
		/* Or Ctrl-C would not stop the loop that restarts it. */
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
			return signal_die(SIGINT);
		if (!options->quiet)
			complain("the job was ended to make way for another");
		return options->conflict_status;
	}
	if (job->ended_for)
		return own_status(options, EXIT_OUT_OF_TIME);
	if (job->cancelled)
		return end_as_cancelled(job);
	if (!options->quiet)
		mention_leftovers(job);
	/* The process said so itself, but a test runner may have swallowed that. */
	if (job->refusal) {
		complain("the job could not have a GPU whenever it needed one: %s",
			 job->refusal_text);
		return job->refusal == EXIT_TROUBLE ? own_status(options, EXIT_TROUBLE)
						    : own_status(options, options->conflict_status);
	}
	if (WIFSIGNALED(status))
		return signal_die(WTERMSIG(status));
	if (job->findings.lost_command && !status)
		return signal_die(SIGTERM);
	return job->failed ? own_status(options, WEXITSTATUS(status)) : WEXITSTATUS(status);
}

void wrapper_run(struct gpulock_lock *lock, const struct run_options *options, int64_t deadline)
{
	struct job *job = job_new(options, deadline);
	struct wrapper wrapper = { .lock = lock, .job = job, .keeper = -1 };
	siginfo_t info;

	if (!waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT)) {
		wrapper.strangers.adopter = self_in_proc();
		family_update(&wrapper.strangers);
	}
	if (!job || pipe2(job->gate, O_CLOEXEC)) {
		complain("cannot start the command: %s", strerror(errno));
	} else {
		job->wrapper = getpid();
		if (!options->plan)
			report_grant(job, lock);
		wrapper.keeper = start_keeper(lock, job);
	}
	if (!job || wrapper.keeper < 0) {
		gpulock_release(lock);
		report_no_job("failed");
		_exit(own_status(options, EXIT_TROUBLE));
	}
	/* If the command closes its end of a pipeline, the other end must notice. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	wait_for_end(&wrapper);
	show_notices(&wrapper);
	report_job(job);
	_exit(end_like_command(job));
}
