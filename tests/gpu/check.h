/* SPDX-License-Identifier: MIT */
/* What only a real driver can confirm. CUDA is started in children alone, each time afresh. */
#ifndef TESTS_GPU_CHECK_H
#define TESTS_GPU_CHECK_H

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "gpulock.h"
#include "monitor/snapshot.h"
#include "support/doubles/compute.h"

#define SKIPPED 77

/* main.c */

extern struct paths {
	char self[PATH_MAX];
	const char *gpulock, *frameworks;
} paths;

/* Runs one check in a child, and prints and counts the result. Its stdout follows, as notes. */
void run_check(const char *title, void (*check)(const char *argument), const char *argument);

/* These end the check, saying why. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void skip(const char *reason);
/* Fails unless a call, to us or to CUDA, returns 0. */
void check_call(int result, const char *call);
#define must(call) check_call(call, #call)

/* process.c */

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define GPULOCK(...) ARGV(paths.gpulock, __VA_ARGS__)

struct program {
	pid_t pid;
	int input;
	FILE *output; /* stdout and stderr */
};

/* Forks a child that dies with its parent. */
pid_t spawn(void);
/* Did it exit with 0? */
bool succeeds(pid_t pid);

struct program program_start(const char *const argv[]);
/* Reads up to a line that has `part`, and returns what follows that. Valid until the next call. */
const char *program_expect(struct program *program, const char *part);
/* Waits for the process alone. Returns its exit code, or 128 and its signal. */
int program_wait(struct program *program);
/* Closes its input, reads until nobody has its output open, and waits unless that has been done. */
int program_finish(struct program *program);
/* Starts and finishes it. `output`, unless NULL, gets what it printed until the next call. */
int program_run(const char *const argv[], const char **output);

/* driver.c */

struct driver {
#define X(member, symbol, parameters) int(*member) parameters; /* NOLINT(*-macro-parentheses) */
	CUDA_FUNCTIONS(X)
	COMPUTE_FUNCTIONS(X)
#undef X
};

extern struct driver cuda;

/* Loads the driver into `cuda`, and returns what cuInit() does. */
int start_cuda(void);
/* Starts CUDA and makes a context on ordinal 0. */
void start_context(void);
/* Allocates, then runs a kernel there and checks its results. False if the memory is not there. */
bool occupy(size_t size, unsigned long long *memory);
/* 70% of what is free, which leaves room for a second context but not for a second helping. */
size_t most_of_the_card(void);

const struct snapshot *take_snapshot(void);
/* Ordinal 0, which is where the jobs run. */
const struct resource *first_card(const struct snapshot *snapshot);
/* Skips the check if that admits only one process. */
void need_two_contexts(void);

/* job.c */

/*
 * A CUDA program: `check-gpu --job KIND BYTES`. It occupies the memory, prints "ready PID", and
 * stays until its input ends. A "plain" one does only that, a "stubborn" one ignores SIGTERM, and a
 * "parent" leaves it all to a child and exits.
 */
int job_main(const char *kind, const char *bytes);
#define JOB(kind) paths.self, "--job", kind, job_size()
/* most_of_the_card() as text, measured the first time. */
const char *job_size(void);
/* Returns the PID. */
pid_t job_expect_ready(struct program *program);

/* The checks, a file each. */
void check_cards(void);
void check_identity(void);
void check_contention(void);
void check_outsiders(void);
void check_endings(void);
void check_budgets(void);
void check_cost(void);

#endif
