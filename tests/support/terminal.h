/* SPDX-License-Identifier: MIT */
/* A command on a pseudo-terminal. command_send() types, and its `out` is all that is shown. */
#ifndef TESTS_SUPPORT_TERMINAL_H
#define TESTS_SUPPORT_TERMINAL_H

#include "support/command.h"

#define CTRL_C "\003"
#define CTRL_D "\004"
#define CTRL_Z "\032"
#define CTRL_BACKSLASH "\034"

#define PROMPT "prompt> "

/* Starts it as the leader of a session, on an 80 by 24 xterm that does not echo what is typed. */
void terminal_start(struct command *command, const char *const argv[]);
/* Starts an interactive bash and waits for its PROMPT. Skips the test if there is no bash. */
void terminal_start_bash(struct command *command);

void terminal_resize(struct command *command, int columns, int rows);
/* Like closing the window. */
void terminal_hang_up(struct command *command);

#endif
