// SPDX-License-Identifier: MIT
/* The keeper: holds the lock for as long as the job uses the GPU, whatever ends the wrapper. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

/* Helpers that are on their way out get this long to go, before they count as left behind. */
#define EXIT_TIME (100 * MILLISECOND)
#define LONGEST_GAP (10 * SECOND)

static void start_command(struct gpulock_lock *lock, struct job *job)
{
	pid_t pid;
	int error;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGCHLD);
	pid = fork();
	if (!pid)
		job_execute(job);
	if (pid < 0) {
		complain("cannot start the command: %s", strerror(errno));
		gpulock_release(lock);
		_exit(EXIT_TROUBLE);
	}
	job->command = pid;
	sentry_start(job);
	setsid();
	/* `cancel` looks for this name as soon as the record leads it here. */
	prctl(PR_SET_NAME, KEEPER_NAME);
	error = private_lock_set_job(lock, pid);
	job->unrecorded = is_out_of_space(error);
	job->stamped = !error || job->unrecorded;
	if (!job->stamped)
		complain("%s", gpulock_message());
	else if (error && !job->options->quiet)
		complain("%s; the lock holds, but would not outlive its keeper", gpulock_message());
	job_open_gate(job);
}

/* Keeps no pipe open and no mount busy. What came through an exec is not close-on-exec. */
static void drop_inheritance(void)
{
	struct listing open_files;

	(void)!chdir("/");
	if (!gpulock_fd_close_others())
		return;
	if (!gpulock_listing_open(&open_files, AT_FDCWD, "/proc/self/fd")) {
		while (gpulock_listing_next(&open_files))
			if (!fcntl(open_files.number, F_GETFD))
				close(open_files.number);
		gpulock_listing_close(&open_files);
	}
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
}

static void signal_wrapper(const struct job *job, int number)
{
	/* Once the wrapper is gone, its PID may be anyone's. */
	if (getppid() == job->wrapper)
		kill(job->wrapper, number);
}

/* The caller's shell sees only the wrapper, so that must stop and go on when the command does. */
static void report_to_wrapper(struct job *job, int status)
{
	bool was_stopped = job->stop;

	job_note(job, status);
	if (was_stopped)
		signal_wrapper(job, SIGCONT);
	if (job->stop)
		signal_wrapper(job, SIGCHLD);
}

/* False if no child is left, and so no descendant. */
static bool collect(struct job *job)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0)
		if (pid == job->command && !job->ended)
			report_to_wrapper(job, status);
	return !pid;
}

/* Only the command's parent knows that it is not yet collected, so signals go through here. */
static void deliver(struct job *job, struct relay relay)
{
	pid_t reached = sentry_ask(job, relay);

	if (relay.forward)
		job_signal(job, relay.number, reached, NULL);
}

/* That TERM comes to us first, but the command's end may be noticed before it. */
static void take_pending_term(struct job *job)
{
	siginfo_t info;

	if (signal_take_one(SIGTERM, &info))
		signal_note(job, &info);
}

static void await_signal(struct job *job, int64_t until)
{
	struct relay relay;
	siginfo_t info;

	if (signal_take(&info, until) < 0)
		return;
	if (!relay_receive(job, &info, &relay))
		signal_note(job, &info);
	else if (relay.number != SIGSTOP)
		deliver(job, relay);
	else if (job->stop == SIGSTOP)
		signal_wrapper(job, SIGSTOP);
}

/* The record should name a process that lives: it is all that holds if the keeper is killed. */
static void name_survivor(struct gpulock_lock *lock, const struct job *job)
{
	struct family family;

	if (gpulock_process_liveness(&lock->hold->record.process) != PROCESS_GONE)
		return;
	family_find(&family, job->sentry, NULL);
	for (size_t i = 0; i < family.count; i++)
		if (family.members[i].is_child &&
		    !gpulock_lock_set_pid(lock, family.members[i].pid))
			break;
	family_free(&family);
}

/* Until the command has ended or, if they count, all descendants. False if none is left. */
static bool wait_for_job(struct gpulock_lock *lock, struct job *job)
{
	while (collect(job)) {
		int64_t wake;

		take_pending_term(job);
		wake = ending_advance(job, getppid() != job->wrapper, NULL);
		if (job->ended && !ending_covers_all(job))
			return true;
		if (job->ended)
			name_survivor(lock, job);
		await_signal(job, wake);
	}
	return false;
}

/* Names a worker in the record and returns it, or else notes who is left and returns 0. */
static pid_t name_worker(struct gpulock_lock *lock, struct job *job)
{
	struct family family;
	pid_t worker;

	family_find(&family, 0, NULL);
	worker = job->options->named || family.misnumbered
			 ? 0
			 : worker_find(lock, &family, job->worker, job->deadline);
	if (!job->worker && !worker)
		family_describe(&family, job->leftovers, sizeof(job->leftovers));
	/* They would die with PID 1 anyway, but perhaps later than the lock. */
	if (worker && job->wrapper == 1) {
		family_signal(&family, SIGKILL, REASON_END, 0);
	} else if (worker && worker != job->worker &&
		   gpulock_lock_set_pid(lock, worker) != -ESRCH) {
		job->worker = worker;
		signal_wrapper(job, SIGCHLD);
	}
	family_free(&family);
	return worker;
}

/* True if what is left has to be ended. */
static bool wait_for_workers(struct gpulock_lock *lock, struct job *job)
{
	int64_t since = gpulock_clock_now(), now;
	pid_t worker;

	while (collect(job) && gpulock_clock_now() < since + EXIT_TIME)
		await_signal(job, since + EXIT_TIME);
	while (collect(job) && (worker = name_worker(lock, job))) {
		take_pending_term(job);
		now = gpulock_clock_now();
		if (now >= job->deadline || job->cancelled)
			return true;
		/* Each look starts the driver, so the longer a worker stays, the less often. */
		worker_await(worker, MIN(job->deadline,
					 now + MIN(MAX((now - since) / 10, SECOND), LONGEST_GAP)));
	}
	take_pending_term(job);
	return job->cancelled;
}

void keeper_run(struct gpulock_lock *lock, struct job *job)
{
	bool left;

	start_command(lock, job);
	drop_inheritance();
	left = wait_for_job(lock, job);
	if (left)
		sentry_stop(job);
	if (left && wait_for_workers(lock, job))
		wait_for_job(lock, job);
	lock->status = job->status;
	lock->ending = WIFSIGNALED(lock->status) ? ENDED_SIGNALLED : ENDED_EXITED;
	take_pending_term(job);
	if (job->out_of_time || job->cancelled)
		lock->ending = job->out_of_time ? ENDED_OUT_OF_TIME : ENDED_CANCELLED;
	gpulock_release(lock);
	sentry_stop(job);
	_exit(0);
}
