/* SPDX-License-Identifier: MIT */
/* What the suites of a shared machine have in common. */
#ifndef TESTS_LAB_LAB_H
#define TESTS_LAB_LAB_H

#include "monitor/scene.h"
#include "run_command/common.h"
#include "support/locks.h"

#define AS(user) (&(struct role){ .uid = (user) })
#define HOUR_MS INT64_C(3600000)

/* For command_start(), as root. */
void as_user_a(void);
void as_user_b(void);

/* Runs it, requires that exit status, and returns its stdout and then its stderr. */
const char *output_of(const char *const argv[], int status);
const char *output_as(void (*prepare)(void), const char *const argv[], int status);

/* Starts a `run` of a witness, and waits until it runs, or until it has queued. */
pid_t start_job(struct command *run, const char *const argv[]);
void queue_job(struct command *run, const char *const argv[]);

/* Adds to a user's history a job on "a" that has just ended. Another user's needs root. */
void add_history(uid_t uid, int64_t length_ms, const char *label);
/* What the fair policy counts as that user's, in GPU-milliseconds. */
double use_of_user(uid_t uid);

#endif
