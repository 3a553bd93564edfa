// SPDX-License-Identifier: MIT
#include "support/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"

#define STILL_RUNNING (-1)

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void execute(const int stdio[3], const char *const argv[], void (*prepare)(void))
{
	int built = open(build_path("gpulock"), O_PATH | O_CLOEXEC);
	char *path;

	require(asprintf(&path, "%s:%s", build_path("."), getenv("PATH")) > 0);
	require(!setenv("PATH", path, 1) && !chdir(scratch_path(".")));
	for (int fd = 0; fd < 3; fd++)
		require(dup2(stdio[fd], fd) == fd);
	reset_signals();
	if (prepare)
		prepare();
	/* Not before, or `prepare` could not start a session. */
	setpgid(0, 0);
	if (!strcmp(argv[0], "gpulock"))
		fexecve(built, (char *const *)argv, environ);
	else
		execvp(argv[0], (char *const *)argv);
	give_up(__FILE__, __LINE__, "cannot run %s", argv[0]);
}

void command_start_on(struct command *command, const int stdio[3], const char *const argv[],
		      void (*prepare)(void))
{
	/* Writing to a command that has died should fail the test, not end the suite. */
	signal(SIGPIPE, SIG_IGN);
	memset(command, 0, sizeof(*command));
	command->input = command->out.fd = command->err.fd = -1;
	command->status = STILL_RUNNING;
	command->pid = sandbox_fork();
	if (!command->pid)
		execute(stdio, argv, prepare);
}

void command_start(struct command *command, const char *const argv[], void (*prepare)(void))
{
	int in[2], out[2], err[2];

	require(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC) && !pipe2(err, O_CLOEXEC));
	command_start_on(command, (int[]){ in[0], out[1], err[1] }, argv, prepare);
	close(in[0]);
	close(out[1]);
	close(err[1]);
	command->input = in[1];
	command->out.fd = out[0];
	command->err.fd = err[0];
}

static void close_once(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void command_send(struct command *command, const char *text)
{
	require(write(command->input, text, strlen(text)) == (ssize_t)strlen(text));
}

void command_close_input(struct command *command)
{
	close_once(&command->input);
}

static void read_more(struct stream *stream)
{
	size_t room = sizeof(stream->text) - 1 - stream->length;
	ssize_t got;

	require(room > 0);
	got = read(stream->fd, stream->text + stream->length, room);
	if (got > 0)
		stream->length += (size_t)got;
	else
		close_once(&stream->fd);
}

/* Reads some output. False if there is none by the time that `fd` is readable or time is up. */
static bool pump(struct command *command, int fd, int64_t deadline)
{
	struct timespec left = gpulock_clock_until(deadline);
	struct pollfd fds[] = {
		{ .fd = command->out.fd, .events = POLLIN },
		{ .fd = command->err.fd, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};

	require(TEMP_FAILURE_RETRY(ppoll(fds, COUNT_OF(fds), &left, NULL)) >= 0);
	if (fds[0].revents)
		read_more(&command->out);
	if (fds[1].revents)
		read_more(&command->err);
	return fds[0].revents || fds[1].revents;
}

static _Noreturn void waited_in_vain(const struct command *command, const char *what)
{
	give_up(__FILE__, __LINE__, "waited in vain for \"%s\"\nstdout: %s\nstderr: %s", what,
		command->out.text, command->err.text);
}

static const char *expect(struct command *command, struct stream *stream, const char *text)
{
	int64_t deadline = gpulock_clock_deadline(PATIENCE_MS);
	const char *match;

	while (!(match = strstr(stream->text + stream->seen, text)))
		if (stream->fd < 0 || !pump(command, -1, deadline))
			waited_in_vain(command, text);
	stream->seen = (size_t)(match - stream->text) + strlen(text);
	return stream->text + stream->seen;
}

const char *command_expect(struct command *command, const char *text)
{
	return expect(command, &command->out, text);
}

const char *command_expect_error(struct command *command, const char *text)
{
	return expect(command, &command->err, text);
}

void command_expect_end(struct command *command)
{
	int64_t deadline = gpulock_clock_deadline(PATIENCE_MS);

	while (command->out.fd >= 0 || command->err.fd >= 0)
		if (!pump(command, -1, deadline))
			waited_in_vain(command, "the end of the output");
}

static void reap(struct command *command)
{
	struct pollfd ended = { .fd = gpulock_proc_pidfd(command->pid), .events = POLLIN };
	int64_t deadline = gpulock_clock_deadline(PATIENCE_MS);

	require(ended.fd >= 0);
	while (pump(command, ended.fd, deadline))
		continue;
	if (poll(&ended, 1, 0) != 1)
		waited_in_vain(command, "the command to end");
	close(ended.fd);
	command->status = sandbox_wait(command->pid);
	while (pump(command, -1, 0))
		continue;
}

int command_wait(struct command *command)
{
	if (command->status == STILL_RUNNING)
		reap(command);
	return WIFEXITED(command->status) ? WEXITSTATUS(command->status)
					  : KILLED_BY(WTERMSIG(command->status));
}

int command_finish(struct command *command)
{
	int result;

	command_close_input(command);
	result = command_wait(command);
	close_once(&command->out.fd);
	close_once(&command->err.fd);
	return result;
}

int command_complete(struct command *command, const char *const argv[])
{
	command_start(command, argv, NULL);
	return command_finish(command);
}

void check_finish(const char *file, int line, struct command *command, int expected)
{
	int result = command_finish(command);

	if (result != expected)
		give_up(file, line, "ended with %d, not %d\nstdout: %s\nstderr: %s", result,
			expected, command->out.text, command->err.text);
}
