/* SPDX-License-Identifier: MIT */
/* What the subcommands have in common. */
#ifndef GPULOCK_TOOLS_COMMAND_H
#define GPULOCK_TOOLS_COMMAND_H

#include <getopt.h>
#include <stdbool.h>

#include <private.h> /* Windows has its own */

#define EXIT_NOT_OBTAINED 75
#define EXIT_SKIP 77
#define EXIT_TROUBLE 125 /* bad usage, a request that can never be met, or our own failure */
#define KEEPER_NAME "gpulock-keeper" /* in /proc, of the process that holds a run's lock */
#define SENTRY_NAME "lock-sentry"
#define CARRY_ON (-1) /* in place of an exit status */

/* Prints "gpulock: " and one printable line on stderr. */
void complain(const char *format, ...) PRINTF_LIKE(1, 2);
/* Complains with the library's message, and returns EXIT_TROUBLE. */
int trouble(void);
/* Like getopt_long(), stopping at the first operand. It explains a bad option, and returns '?'. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);
/* The same, but options may follow operands. Each operand comes as OPERAND, in optarg. */
#define OPERAND 1
int next_argument(int argc, char **argv, const char *letters, const struct option *options);
/*
 * The command line of a subcommand that takes no operands and, unless `json` is NULL, --json.
 * Returns CARRY_ON, or an exit status after the help or a complaint.
 */
int arguments_parse(int argc, char **argv, const char *help, bool *json);
/* The same, for what is left after the options. */
int arguments_end(int argc, char **argv);

/* For gpulock_user_lookup. */
void users_ask_system(uid_t uid, char name[USER_SIZE]);

/* Each gets the arguments from its own name on, and returns the exit status. */
int command_run(int argc, char **argv);
int command_status(int argc, char **argv);
int command_top(int argc, char **argv);
int command_cancel(int argc, char **argv);
int command_history(int argc, char **argv);
int command_disable(int argc, char **argv);
int command_enable(int argc, char **argv);
int command_probe(int argc, char **argv);
int command_policy(int argc, char **argv);
int command_reap(int argc, char **argv);
int command_doctor(int argc, char **argv);

#endif
