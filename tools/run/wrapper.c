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

/* Returns the keeper's PID, or -1 after a complaint. */
static pid_t start_keeper(struct gpulock_lock *lock, struct job *job)
{
	pid_t keeper = gpulock_lock_environment(lock, &job->environment);

	signals_block_all();
	/* If the keeper is killed, the command becomes our child. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!keeper)
		keeper = gpulock_lock_fork(lock);
	if (!keeper)
		keeper_run(lock, job);
	if (keeper < 0)
		complain("%s", gpulock_message());
	job_open_gate(job);
	return keeper;
}

static bool is_from_terminal(const siginfo_t *info)
{
	int number = info->si_signo;

	/* Not a hangup, which may reach the leader of the session alone. */
	return info->si_code == SI_KERNEL &&
	       (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGTTIN ||
		number == SIGTTOU || number == SIGWINCH);
}

static bool should_forward(const struct job *job, pid_t keeper, const siginfo_t *info)
{
	pid_t sender = info->si_code <= 0 ? info->si_pid : 0;

	if (info->si_signo == SIGCHLD)
		return false;
	if (signal_was_ignored(info->si_signo) && info->si_signo != SIGCONT)
		return false;
	if (sender && (sender == job->wrapper || sender == keeper || sender == job->command))
		return false;
	/* The terminal signals the whole process group, but the command may have left it. */
	return !is_from_terminal(info) || getpgid(job->command) != getpgrp();
}

static void forward(const struct job *job, pid_t keeper, int number)
{
	if (!keeper) {
		kill(job->command, number);
		return;
	}
	/* A SIGSTOP for the whole group can catch the keeper as it leaves. */
	if (number == SIGCONT)
		kill(keeper, SIGCONT);
	sigqueue(keeper, SIGNAL_RELAY, (union sigval){ .sival_int = number });
}

/* Sets *keeper to 0 once that has ended. False when there is nothing more to wait for. */
static bool collect(struct job *job, pid_t *keeper)
{
	siginfo_t info;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
		if (pid == job->command && !job->ended)
			job_note(job, status);
		if (pid == *keeper && WIFSIGNALED(status) && !job->ended)
			complain("the lock's keeper was killed; until the command ends, the lock "
				 "holds only within this PID namespace");
		if (pid == *keeper && (WIFSIGNALED(status) || WIFEXITED(status)))
			*keeper = 0;
	}
	if (*keeper)
		return !job->worker;
	return !job->ended && !waitid(P_PID, job->command, &info, WEXITED | WNOHANG | WNOWAIT);
}

static void stop_with_command(struct job *job, pid_t keeper)
{
	/* Once for each stop: word that the command has gone on may come late, or never. */
	int number = atomic_exchange(&job->stop_is_new, false) ? job->stop : 0;

	/* The keeper sends SIGSTOP itself, as that cannot be raised and then withdrawn. */
	if (number && (number != SIGSTOP || !keeper))
		signal_stop(number, &job->stop);
}

static void attend(struct job *job, pid_t keeper)
{
	siginfo_t info;

	while (collect(job, &keeper)) {
		stop_with_command(job, keeper);
		if (signal_take(&info, true) > 0 && should_forward(job, keeper, &info))
			forward(job, keeper, info.si_signo);
	}
}

static int end_like_command(const struct job *job)
{
	int status = job->status;

	if (!job->ended)
		return EXIT_TROUBLE;
	if (job->worker && !job->options->quiet)
		complain("the command left pid %d with a GPU open; the lock is held until it ends",
			 job->worker);
	return WIFSIGNALED(status) ? signal_die(WTERMSIG(status)) : WEXITSTATUS(status);
}

int wrapper_run(struct gpulock_lock *lock, const struct run_options *options)
{
	struct job *job =
		mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t keeper = -1;

	if (job == MAP_FAILED || pipe2(job->gate, O_CLOEXEC)) {
		complain("cannot start the command: %s", strerror(errno));
	} else {
		job->options = options;
		job->wrapper = getpid();
		keeper = start_keeper(lock, job);
	}
	gpulock_release(lock);
	if (keeper < 0)
		return EXIT_TROUBLE;
	/* If the command closes its end of a pipeline, the other end must notice. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	attend(job, keeper);
	return end_like_command(job);
}
