// SPDX-License-Identifier: MIT
/* The command: from the gate to the exec, and what becomes of it. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

bool job_is_relay(const struct job *job, const siginfo_t *info)
{
	return info->si_signo == SIGNAL_RELAY && info->si_code == SI_QUEUE &&
	       info->si_pid == job->wrapper;
}

void job_open_gate(struct job *job)
{
	siginfo_t info;
	int number;

	while ((number = signal_take(&info, false)) > 0) {
		if (job_is_relay(job, &info))
			number = info.si_value.sival_int;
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

/* execvp() says EACCES for a missing command too, if any folder in PATH is closed to us. */
static bool is_in_path(const char *name)
{
	char path[PATH_MAX];

	for (const char *at = getenv("PATH"); at;) {
		const char *end = strchrnul(at, ':');

		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - at), at, end > at ? "/" : "",
			 name);
		if (!access(path, F_OK))
			return true;
		at = *end ? end + 1 : NULL;
	}
	return false;
}

static int explain_failure(const char *name, int error)
{
	signals_block_all();
	if (!strchr(name, '/') && (!*name || !is_in_path(name))) {
		complain("cannot run '%s': command not found", name);
		return EXIT_NOT_FOUND;
	}
	complain("cannot run '%s': %s", name, strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void job_execute(struct job *job)
{
	char **command = job->options->command;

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
	_exit(explain_failure(command[0], errno));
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
