/* SPDX-License-Identifier: MIT */
/* What the suites of `gpulock run` share. They contend for the device "a". */
#ifndef TESTS_RUN_COMMAND_COMMON_H
#define TESTS_RUN_COMMAND_COMMON_H

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/command.h"

#define RUN(...) GPULOCK("run", __VA_ARGS__)
#define RUN_SHELL(script) RUN("-d", "a", "sh", "-c", script)

/* Puts witness.c's program on the PATH. */
void use_witness(void);
/* The sandbox, with that. */
int run_setup(void **state);
#define wrapper_test(test) cmocka_unit_test_setup_teardown(test, run_setup, sandbox_teardown)

/* Waits for a witness to start, and returns its PID. */
pid_t expect_witness(struct command *command);
/* Runs a witness on the device, and returns its PID. */
pid_t start_witness(struct command *holder);
void expect_signal(struct command *command, int number);
/* How often the witness has had a signal, counting any that `wrapper` has yet to pass on. */
int count_signal(struct command *command, pid_t wrapper, int number);

bool device_is_free(void);
void await_free_device(void);
/* The PID on the first line of the device's lock file. */
pid_t stamped_pid(void);

pid_t parent_of(pid_t pid);
pid_t sentry_of(pid_t command);
void kill_keeper_of(pid_t command);
/* Kills the wrapper, the sentry and the keeper. */
void kill_all_but(pid_t command);
void await_stopped(pid_t pid, bool stopped);
void await_end(pid_t pid);
/* Waits until a wrapper has joined the queue. */
void await_queued(pid_t wrapper);

/* For command_start(): a hard limit of 24 descriptors; and a kernel like gVisor, or Linux 5.0. */
void with_few_files(void);
void without_pidfds(void);

/* Starts 60 processes that say "term" when they get TERM, and "up" before. */
#define CROWD                                                                                      \
	"for i in $(seq 60); do (trap 'echo term; exit' TERM; sleep 600 & echo up; wait) & done; " \
	"wait"

int count_text(const char *text, const char *part);

/* Makes dev/nvidia0 in the scratch folder, or skips the test. */
void make_gpu_node(void);
#define LEAVE_WORKER "exec 3<&0 4<dev/nvidia0; witness <&3 &"

#endif
