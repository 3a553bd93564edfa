// SPDX-License-Identifier: MIT
/* The command: from the gate to the exec, and what becomes of it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

void job_open_gate(struct job *job)
{
	struct relay relay;
	siginfo_t info;
	int number;

	while ((number = signal_take(&info, 0)) > 0) {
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

static bool change_environment(const char *const *changes)
{
	for (; *changes; changes++)
		if (strchr(*changes, '=') ? putenv((char *)*changes) : unsetenv(*changes))
			return false;
	return true;
}

void job_execute(struct job *job)
{
	char **command = job->options->command;
	int error;

	if (!change_environment(job->environment)) {
		complain("cannot set the command's environment: %s", strerror(errno));
		_exit(EXIT_TROUBLE);
	}
	wait_at_gate(job);
	if (!job->stamped)
		_exit(EXIT_TROUBLE);
	for (int number = 1; number < NSIG; number++)
		if (job->early[number])
			kill(getpid(), number);
	signals_restore();
	execvp(command[0], command);
	error = errno;
	signals_block_all();
	_exit(program_refuse(command[0], error));
}

void job_note(struct job *job, int status)
{
	job->stop = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
	job->stop_is_new = WIFSTOPPED(status);
	if (WIFEXITED(status) || WIFSIGNALED(status)) {
		job->status = status;
		job->ended = true;
	}
}

void job_signal(const struct job *job, int number, pid_t reached, const struct family *strangers)
{
	struct family family;

	if (!job->ended) {
		if (getpgid(job->command) != reached)
			kill(job->command, number);
		return;
	}
	family_find(&family, job->sentry, strangers);
	family_signal(&family, number, ERRAND_PASS_ON, reached);
	family_free(&family);
}
