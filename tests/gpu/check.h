/* SPDX-License-Identifier: MIT */
/* What only a real driver can confirm. CUDA is started in children alone, each time afresh. */
#ifndef TESTS_GPU_CHECK_H
#define TESTS_GPU_CHECK_H

#include <sys/types.h>

#include "gpulock.h"
#include "support/doubles/compute.h"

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

/* Ends this process as a failure. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);
/* Fails unless a call, to us or to CUDA, returns 0. */
void check_call(int result, const char *call);
#define must(call) check_call(call, #call)

/* Forks a child that dies with its parent, or after a few minutes. */
pid_t spawn(void);
/* Did it exit with 0? */
bool succeeds(pid_t pid);

/* Runs one check in a child, and prints and counts the result. */
void run_check(const char *title, void (*check)(const char *argument), const char *argument);

void check_identity(void);
void check_contention(void);

#endif
