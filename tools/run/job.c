// SPDX-License-Identifier: MIT
/* The command: from the gate to the exec, and what becomes of it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

void job_set_deadline(struct job *job, int64_t deadline, int64_t extended_ms)
{
	job->warning_time = job->options->warning && deadline != NEVER
				    ? deadline - job->options->warning_ms * MILLISECOND
				    : NEVER;
	job->deadline = deadline;
	job->extended_ms = extended_ms;
}

struct job *job_new(const struct run_options *options, int64_t deadline)
{
	struct job *job =
		mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (job == MAP_FAILED)
		return NULL;
	job->options = options;
	job->group = getpgrp();
	job->term_reached = NO_GROUP;
	job->kill_time = NEVER;
	job_set_deadline(job, deadline, 0);
	return job;
}

void job_open_gate(struct job *job)
{
	struct relay relay;
	siginfo_t info;
	int number;

	while ((number = signal_take(&info, 0)) > 0) {
		if (ending_note(job, &info))
			continue;
		if (relay_receive(job, &info, &relay))
			number = relay.forward ? relay.number : SIGCHLD;
		if (number != SIGCHLD && info.si_pid != getpid())
			job->early[number] = true;
	}
	close(job->gate[0]);
	close(job->gate[1]);
}

static void wait_at_gate(const struct job *job)
{
	char byte;

	close(job->gate[1]);
	while (read(job->gate[0], &byte, 1) > 0)
		continue;
	close(job->gate[0]);
}

int job_change_environment(const char *const *changes)
{
	for (; *changes; changes++)
		if (strchr(*changes, '=') ? putenv((char *)*changes) : unsetenv(*changes))
			return -1;
	return 0;
}

void job_execute(struct job *job)
{
	char **command = job->options->command;
	int error;

	wait_at_gate(job);
	if (!job->stamped)
		_exit(EXIT_TROUBLE);
	for (int number = 1; number < NSIG; number++)
		if (job->early[number])
			kill(getpid(), number);
	signals_restore();
	if (!job_change_environment(job->changes))
		execvp(command[0], command);
	error = errno;
	signals_block_all();
	job->failed = true;
	_exit(program_refuse(command[0], error));
}

static void close_if_inherited(int fd)
{
	if (!fcntl(fd, F_GETFD))
		close(fd);
}

void job_drop_inheritance(void)
{
	struct listing open_files;

	(void)!chdir("/");
	/* What came through an exec is not close-on-exec, and all that we opened is. */
	if (gpulock_listing_open(&open_files, AT_FDCWD, "/proc/self/fd")) {
		for (int fd = 0; fd < FD_SETSIZE; fd++)
			close_if_inherited(fd);
		return;
	}
	while (gpulock_listing_next(&open_files))
		close_if_inherited(open_files.number);
	gpulock_listing_close(&open_files);
}

bool job_is_stopped(const struct job *job)
{
	struct process self;

	gpulock_process_self(&self);
	return !job->ended && gpulock_process_is_stopped(job->command, &self);
}

void job_note_refusal(struct job *job, int error)
{
	int status = error == -EBUSY || error == -ETIMEDOUT ? EXIT_NOT_OBTAINED : EXIT_TROUBLE;

	/* -E can make a success of the one status, which must not hide the other. */
	if (job->refusal == status || job->refusal == EXIT_TROUBLE)
		return;
	snprintf(job->refusal_text, sizeof(job->refusal_text), "%s", gpulock_message());
	job->refusal = status;
}

void job_note(struct job *job, pid_t child, int status)
{
	bool has_ended = WIFEXITED(status) || WIFSIGNALED(status);

	if (child == job->command && !job->ended) {
		job->stop = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
		job->stop_is_new = WIFSTOPPED(status);
		job->status = status;
		job->ended = has_ended;
	} else if (child == job->sentry && has_ended) {
		job->sentry = 0;
	} else if (child == job->sentry && WIFSTOPPED(status)) {
		kill(child, SIGCONT);
	}
}
