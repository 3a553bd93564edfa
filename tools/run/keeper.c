// SPDX-License-Identifier: MIT
/* The keeper: holds the lock for as long as the job uses the GPU, whatever ends the wrapper. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/listing.h"
#include "command.h"
#include "run/run.h"

static void start_command(struct gpulock_lock *lock, struct job *job)
{
	pid_t pid;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid = fork();
	if (!pid)
		job_execute(job);
	if (pid < 0) {
		complain("cannot start the command: %s", strerror(errno));
		gpulock_release(lock);
		_exit(EXIT_TROUBLE);
	}
	job->command = pid;
	setsid();
	job->stamped = !gpulock_lock_set_pid(lock, pid);
	if (!job->stamped)
		complain("%s", gpulock_message());
	job_open_gate(job);
}

/* Keeps no pipe open and no mount busy. What came through an exec is not close-on-exec. */
static void drop_inheritance(void)
{
	struct listing open_files;

	if (!gpulock_listing_open(&open_files, AT_FDCWD, "/proc/self/fd")) {
		while (gpulock_listing_next(&open_files))
			if (!fcntl(open_files.number, F_GETFD))
				close(open_files.number);
		gpulock_listing_close(&open_files);
	}
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	(void)!chdir("/");
}

static void signal_wrapper(const struct job *job, int number)
{
	/* Once the wrapper is gone, its PID may be anyone's. */
	if (getppid() == job->wrapper)
		kill(job->wrapper, number);
}

/* The caller's shell sees only the wrapper, so that must stop and go on when the command does. */
static void mirror(struct job *job, int status)
{
	bool was_stopped = job->stop;

	job_note(job, status);
	if (was_stopped)
		signal_wrapper(job, SIGCONT);
	if (job->stop)
		signal_wrapper(job, job->stop == SIGSTOP ? SIGSTOP : SIGCHLD);
}

/* False if no child is left, and so no descendant. */
static bool collect(struct job *job)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0)
		if (pid == job->command && !job->ended)
			mirror(job, status);
	return !pid;
}

/* Only the command's parent knows that it is not yet collected, so signals go through here. */
static void attend_command(struct job *job)
{
	siginfo_t info;

	for (collect(job); !job->ended; collect(job))
		if (signal_take(&info, true) > 0 && job_is_relay(job, &info))
			kill(job->command, info.si_value.sival_int);
}

static void attend_workers(struct gpulock_lock *lock, struct job *job)
{
	pid_t worker = 0;

	while (collect(job) && (worker = worker_find(worker))) {
		/* They would die with PID 1 anyway, but perhaps later than the lock. */
		if (job->wrapper == 1) {
			kill(worker, SIGKILL);
		} else if (worker != job->worker && gpulock_lock_set_pid(lock, worker) != -ESRCH) {
			job->worker = worker;
			signal_wrapper(job, SIGCHLD);
		}
		worker_await(worker);
	}
}

void keeper_run(struct gpulock_lock *lock, struct job *job)
{
	start_command(lock, job);
	prctl(PR_SET_NAME, "gpulock-keeper");
	drop_inheritance();
	attend_command(job);
	if (!job->options->named)
		attend_workers(lock, job);
	gpulock_release(lock);
	_exit(0);
}
