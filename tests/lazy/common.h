/* SPDX-License-Identifier: MIT */
/* What the suites of `gpulock run --lazy` share. Most jobs are a shell that a test types into. */
#ifndef TESTS_LAZY_COMMON_H
#define TESTS_LAZY_COMMON_H

#include "run_command/common.h"
#include "support/locks.h"
#include "support/machine.h"

#define LAZY(...) RUN("--lazy", __VA_ARGS__)
/* Lets go of `cuda await=FILE`. */
#define create(file) write_file(scratch_path(file), "")

/* Installs the doubles, and puts cuda.c's program on the PATH. */
void use_machine(const char *description);

/* Starts a job whose command is "sh", and returns that shell's PID. */
pid_t start_shell(struct command *job, const char *const argv[]);
/* Types a line. */
void type(struct command *job, const char *line);
/* Types a line, and checks that a process then says that it is on these cards. Returns its PID. */
pid_t type_for_cards(struct command *job, const char *line, const char *cards);
pid_t expect_cards(struct command *job, const char *cards);
/* The PID in the next "[PID awaits]". */
pid_t expect_awaiting(struct command *job);

/* An ordinary job has the card from when this returns until its input is closed. */
void hold_card(struct command *holder, const char *card);
bool card_is_free(const char *card);
void await_free_card(const char *card);
void await_waiters(int count);
/* The text of `gpulock history --json`. */
const char *history(void);
/* The number after the next "KEY": in JSON, which *text is moved past. */
double json_value(const char **text, const char *key);

#endif
