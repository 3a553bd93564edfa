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
/* Fails instead if the output could not be written. */
_Noreturn void command_exit(int status);
#define die(...) (complain(__VA_ARGS__), command_exit(EXIT_TROUBLE))

/* Like getopt_long(), stopping at the first operand. It explains a bad option, and returns '?'. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);
/*
 * The same, but it exits after a bad option, and after printing `help` for -h. Options may follow
 * operands, each of which comes as OPERAND, in optarg.
 */
#define OPERAND 1
int next_argument(int argc, char **argv, const char *help, const char *letters,
		  const struct option *options);
/* The same, for a subcommand that takes no operands. NULL stands for --help alone. */
int next_setting(int argc, char **argv, const char *help, const char *letters,
		 const struct option *options);

/* For gpulock_user_lookup. */
void users_ask_system(uid_t uid, char name[USER_SIZE]);

/* Each gets the arguments from its own name on, and returns the exit status. */
int command_run(int argc, char **argv);
int command_release(int argc, char **argv);
int command_extend(int argc, char **argv);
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
