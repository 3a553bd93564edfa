// SPDX-License-Identifier: MIT
/* The command: from the gate to the exec, and what becomes of it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

static bool is_changed(const char *variable, const char *const *changes)
{
	size_t length = strcspn(variable, "=");

	for (; *changes; changes++)
		if (!strncmp(*changes, variable, length) && strchr("=", (*changes)[length]))
			return true;
	return false;
}

char **job_environment(const char *const *changes)
{
	size_t count = 0;
	char **result, **end;

	for (char **at = environ; *at; at++)
		count++;
	for (const char *const *at = changes; *at; at++)
		count++;
	end = result = calloc(count + 1, sizeof(*result));
	for (char **at = environ; result && *at; at++)
		if (!is_changed(*at, changes))
			*end++ = *at;
	for (; result && *changes; changes++)
		if (strchr(*changes, '='))
			*end++ = (char *)*changes;
	return result;
}

void job_open_gate(struct job *job)
{
	struct relay relay;
	siginfo_t info;
	int number;

	while ((number = signal_take(&info, 0)) > 0) {
		ending_note(job, &info);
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
	execvpe(command[0], command, job->environment);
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
	family_signal(&family, number, REASON_PASS_ON, reached);
	family_free(&family);
}
