// SPDX-License-Identifier: MIT
/* The wrapper, once it has the lock: stands in for the command until that has ended. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

#define EXIT_OUT_OF_TIME 124

/* Returns the keeper's PID, or -1 after a complaint. */
static pid_t start_keeper(struct gpulock_lock *lock, struct job *job)
{
	const char *const *changes;
	pid_t keeper = gpulock_lock_environment(lock, &changes);

	if (!keeper && !(job->environment = job_environment(changes)))
		keeper = failure_memory();
	signals_block_all();
	/* If the keeper is killed, the command becomes our child. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	/* Then the limit is ours to keep, and the command may stop us the moment it starts. */
	signal_continue_at(job->deadline);
	if (!keeper)
		keeper = private_lock_fork(lock);
	if (!keeper)
		keeper_run(lock, job);
	if (keeper < 0)
		complain("%s", gpulock_message());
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

static void pass_on(const struct job *job, pid_t keeper, const struct family *strangers,
		    const siginfo_t *info)
{
	struct relay relay = { info->si_signo, signal_sender(info), true };

	if (relay.number == SIGCHLD || relay.sender == job->wrapper ||
	    (keeper && relay.sender == keeper))
		return;
	if ((signal_was_ignored(relay.number) && relay.number != SIGCONT) ||
	    (relay.sender && relay.sender == job->command) || reason_of(info))
		relay.forward = false;
	if (keeper) {
		/* A SIGSTOP for the whole group can catch the keeper as it leaves. */
		if (relay.number == SIGCONT)
			kill(keeper, SIGCONT);
		relay_send(keeper, relay);
	} else if (relay.forward) {
		/* With no sentry, only the terminal's are known to have gone to the group. */
		job_signal(job, relay.number, is_from_terminal(info) ? getpgrp() : 0, strangers);
	}
}

static void take_over(struct job *job)
{
	job->sentry = 0;
	if (!job->stamped)
		complain(
			"the lock's keeper was killed before the command started; nothing was run");
	else if (!job->ended && job->unrecorded)
		complain("the lock's keeper was killed, and the command now has no lock");
	else if (!job->ended)
		complain("the lock's keeper was killed; until the command ends, the lock "
			 "holds only within this PID namespace");
}

static bool has_descendants(const struct family *strangers)
{
	struct family family;
	bool found;

	family_find(&family, 0, strangers);
	found = family.count;
	family_free(&family);
	return found;
}

/* Sets *keeper to 0 once that has ended. False when there is nothing more to wait for. */
static bool collect(struct job *job, pid_t *keeper, const struct family *strangers)
{
	siginfo_t info;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
		if (pid == job->command && !job->ended)
			job_note(job, status);
		if (pid != *keeper || !(WIFSIGNALED(status) || WIFEXITED(status)))
			continue;
		*keeper = 0;
		if (WIFEXITED(status))
			return false;
		take_over(job);
	}
	if (*keeper)
		return !job->worker;
	/* The keeper was killed between collecting the command and saying so. That PID is free. */
	if (!job->ended && waitid(P_PID, job->command, &info, WEXITED | WNOHANG | WNOWAIT))
		job_note(job, EXIT_TROUBLE << 8);
	return !job->ended || (ending_covers_all(job) && !pid &&
			       (!strangers->count || has_descendants(strangers)));
}

static void stop_with_command(struct job *job, pid_t keeper)
{
	sigset_t pending;
	int number;

	/* Stopping would wipe out a SIGCONT that has yet to be passed on. */
	if (!job->stop_is_new || (!sigpending(&pending) && sigismember(&pending, SIGCONT)))
		return;
	/* Once for each stop: word that the command has gone on may come late, or never. */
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
	int64_t now = gpulock_clock_now();

	if (now < job->deadline && !starter_is_gone(job->options))
		return job->deadline;
	kill(keeper, SIGCONT);
	return now + SECOND;
}

static void wait_for_end(struct job *job, pid_t keeper, const struct family *strangers)
{
	static const _Atomic int always = true;
	siginfo_t info;

	while (collect(job, &keeper, strangers)) {
		int64_t wake = keeper ? wake_keeper_if_due(job, keeper)
				      : ending_advance(job, false, strangers);

		/* Stopped, we could not keep a limit that has become ours to keep. */
		if (keeper || wake == NEVER)
			stop_with_command(job, keeper);
		if (signal_take(&info, wake) <= 0)
			continue;
		pass_on(job, keeper, strangers, &info);
		/* There is no command to stop with, and the shell must have its terminal back. */
		if (job->ended && is_stop_signal(info.si_signo) &&
		    !signal_was_ignored(info.si_signo))
			signal_stop(info.si_signo, &always);
	}
}

static int end_like_command(const struct job *job)
{
	char limit[UNITS_SIZE];
	int status = job->status;

	if (!job->ended || !job->stamped)
		return EXIT_TROUBLE;
	if (job->out_of_time) {
		complain("the job reached its time limit of %s, and was ended",
			 gpulock_format_time(limit, job->options->limit_ms));
		return EXIT_OUT_OF_TIME;
	}
	if (job->cancelled) {
		complain("the job was cancelled");
		/* A script must not go on as if it had finished. */
		return WIFEXITED(status) && WEXITSTATUS(status)
			       ? WEXITSTATUS(status)
			       : signal_die(WIFSIGNALED(status) ? WTERMSIG(status) : SIGTERM);
	}
	if (job->worker && !job->options->quiet)
		complain("the command left pid %d with a GPU open; the lock is held until it ends",
			 job->worker);
	if (job->leftovers[0] && job->wrapper != 1 && !job->options->quiet)
		complain("left running without the lock: %s; use --orphans=wait or --orphans=kill",
			 job->leftovers);
	return WIFSIGNALED(status) ? signal_die(WTERMSIG(status)) : WEXITSTATUS(status);
}

void wrapper_run(struct gpulock_lock *lock, const struct run_options *options, int64_t deadline)
{
	struct job *job =
		mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	siginfo_t info;
	struct family strangers = { 0 };
	pid_t keeper = -1;

	/* Children from before the job, as `2> >(tee log)` leaves, are no part of it. */
	if (!waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT))
		family_find(&strangers, 0, NULL);
	if (job == MAP_FAILED || pipe2(job->gate, O_CLOEXEC)) {
		complain("cannot start the command: %s", strerror(errno));
	} else {
		job->options = options;
		job->wrapper = getpid();
		job->deadline = deadline;
		job->kill_time = NEVER;
		keeper = start_keeper(lock, job);
	}
	if (keeper < 0) {
		gpulock_release(lock);
		_exit(EXIT_TROUBLE);
	}
	/* If the command closes its end of a pipeline, the other end must notice. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	wait_for_end(job, keeper, &strangers);
	/* Since the fork, tidying up would mean copying every page that it touches. */
	_exit(end_like_command(job));
}
