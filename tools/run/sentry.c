// SPDX-License-Identifier: MIT
/*
 * A signal that went to the whole process group has reached the command already, but looks to the
 * wrapper like one that was sent to it alone. So the keeper asks the sentry, which is in that group
 * with every signal blocked, whether it has the signal too.
 */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

#define STOP_CHECK_MS 20
#define WATCH_MS 100

static int keepers_end = -1;

/* A question is a signal's number. The answer is its sender, or -1 if it is not pending. */
static void answer_questions(int socket)
{
	siginfo_t info;
	int number;

	while (recv(socket, &number, sizeof(number), 0) == sizeof(number)) {
		pid_t sender = signal_take_one(number, &info) ? signal_sender(&info) : -1;

		send(socket, &sender, sizeof(sender), MSG_NOSIGNAL);
	}
}

static bool wrapper_has_work(const struct job *job)
{
	struct process self;

	gpulock_process_self(&self);
	return job->ending || gpulock_clock_now() >= MIN(job->warning_time, job->deadline) ||
	       starter_is_gone(job->options) ||
	       (gpulock_process_is_stopped(job->wrapper, &self) && !job_is_stopped(job));
}

/* The wrapper stops with the command. With the keeper gone, nobody else would continue it. */
static void watch_wrapper(const struct job *job, pid_t keeper)
{
	setsid();
	while (getppid() == keeper)
		poll(NULL, 0, 1);
	for (bool wake = true; getppid() == job->wrapper; wake = wrapper_has_work(job)) {
		if (wake)
			kill(job->wrapper, SIGCONT);
		poll(NULL, 0, WATCH_MS);
	}
}

void sentry_start(struct job *job)
{
	pid_t keeper = getpid(), sentry;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	sentry = fork();
	if (sentry) {
		job->sentry = MAX(sentry, 0);
		keepers_end = ends[0];
		close(ends[1]);
		return;
	}
	/* In case it is stopped when the keeper dies. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	prctl(PR_SET_NAME, SENTRY_NAME);
	/* The keeper may be killed before it has said so. */
	job->sentry = getpid();
	close(ends[0]);
	close(job->gate[0]);
	close(job->gate[1]);
	job_drop_inheritance();
	answer_questions(ends[1]);
	watch_wrapper(job, keeper);
	_exit(0);
}

void sentry_stop(struct job *job)
{
	pid_t sentry = job->sentry;

	/* A keeper that was killed may have collected it, and then its PID is free. */
	if (sentry && !waitpid(sentry, NULL, WNOHANG) && !kill(sentry, SIGKILL))
		waitpid(sentry, NULL, 0);
	job->sentry = 0;
}

bool sentry_take(struct job *job, int number, pid_t *sender)
{
	struct pollfd answer = { .fd = keepers_end, .events = POLLIN };
	int status;

	if (!job->sentry || send(keepers_end, &number, sizeof(number), MSG_NOSIGNAL) < 0)
		return false;
	/* A SIGSTOP for the group stops it, and job_note() continues it. */
	while (job->sentry && poll(&answer, 1, STOP_CHECK_MS) <= 0)
		if (waitpid(job->sentry, &status, WNOHANG | WUNTRACED) > 0)
			job_note(job, job->sentry, status);
	return recv(keepers_end, sender, sizeof(*sender), MSG_DONTWAIT) == sizeof(*sender) &&
	       *sender >= 0;
}
