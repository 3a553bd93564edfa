/* SPDX-License-Identifier: MIT */
/* Running the built command, or any other program, from a sandboxed test. */
#ifndef TESTS_SUPPORT_COMMAND_H
#define TESTS_SUPPORT_COMMAND_H

#include "support/sandbox.h"

struct stream {
	int fd; /* -1 after its end */
	size_t length, seen;
	char text[65536]; /* all that has been read */
};

struct command {
	pid_t pid; /* which leads a process group of its own */
	int input;
	int status; /* from wait(), once it has ended */
	struct stream out, err;
};

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define GPULOCK(...) ARGV("gpulock", __VA_ARGS__)
#define SHELL(script) ARGV("sh", "-c", script)

/* What command_wait() returns for a death by signal. No exit code equals it. */
#define KILLED_BY(signal) (256 + (signal))

/*
 * Starts a program in the scratch folder, on pipes, with default signal handling and the build
 * first in its PATH. `prepare`, unless NULL, runs in the child just before the exec. "gpulock"
 * starts even if `prepare` becomes a user who cannot read the build.
 */
void command_start(struct command *command, const char *const argv[], void (*prepare)(void));
/* The same, with these three descriptors as its stdio. The caller sets the command's own three. */
void command_start_on(struct command *command, const int stdio[3], const char *const argv[],
		      void (*prepare)(void));

void command_send(struct command *command, const char *text);
void command_close_input(struct command *command);

/* Reads until `text` comes after the last match. Returns what has been read beyond it. */
const char *command_expect(struct command *command, const char *text);
const char *command_expect_error(struct command *command, const char *text);
/* Reads until no process has the command's stdout or stderr open. */
void command_expect_end(struct command *command);

/* Waits for the process alone, and returns its exit code or KILLED_BY(). The pipes stay open. */
int command_wait(struct command *command);
/* Closes its input, waits if that has not been done, and closes the rest. The text remains. */
int command_finish(struct command *command);
/* Starts and finishes it. */
int command_complete(struct command *command, const char *const argv[]);

/* Finishes it, and shows its output if the result is not as expected. */
void check_finish(const char *file, int line, struct command *command, int expected);
#define assert_finishes(command, expected) check_finish(__FILE__, __LINE__, command, expected)
#define assert_runs(command, argv, expected) \
	(command_start(command, argv, NULL), assert_finishes(command, expected))

#endif
