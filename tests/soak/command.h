/* SPDX-License-Identifier: MIT */
/* Running the `gpulock` command. */
#ifndef TESTS_SOAK_COMMAND_H
#define TESTS_SOAK_COMMAND_H

#include <stdio.h>

#include "bench/harness.h"

struct command {
	pid_t pid;
	int input; /* a pipe to it */
	FILE *output; /* and from it, with its complaints */
	char said[4096]; /* by the time that it ended */
};

/* `words` are separated by spaces. */
void command_start(struct command *command, const char *words);
/* Waits for it, with its input still open, and returns the wait status. */
int command_wait(struct command *command);
/* The two together. */
int command_run(struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
