/* SPDX-License-Identifier: MIT */
/*
 * Runs a function in a child, one system call at a time. A seccomp listener does the stepping:
 * unlike ptrace it needs no code for each architecture, and follows forks by itself. The child's
 * sleeps take no time: one that nothing cuts short moves its clock on instead.
 */
#ifndef TESTS_FAULTS_TRACE_H
#define TESTS_FAULTS_TRACE_H

#include "support/sandbox.h"

/* Calls that no kernel has, by which the child speaks to its tracer. */
enum {
	CALL_ALLOCATE = 0x7000, /* made before each allocation, which fails if this does */
	CALL_BEGIN,
	CALL_ENTER, /* it has the lock */
	CALL_LEAVE, /* it is about to give it up */
	CALL_END, /* the first argument is how many more blocks it allocated than freed */
};

struct call {
	uint64_t id;
	pid_t pid;
	int number;
	uint64_t args[6];
};

/* Skips the test where the kernel, or a container, allows no listener. */
void need_tracing(void);

/* There is one trace at a time. Its first call is CALL_BEGIN, and its last CALL_END. */
pid_t trace_start(void (*prepare)(void), void (*function)(void));
/* Waits for a call by the child or a descendant. False once all of them have ended. */
bool trace_next(struct call *call);
/* The same for a program that closes what it inherits. The caller must have no other child. */
bool trace_next_of_any(struct call *call);
/* Either lets the kernel make the call, or has it return `result`, 0 or a negative errno. */
void trace_allow(const struct call *call);
void trace_answer(const struct call *call, int result);
/* Kills whatever is left, and waits for it. */
void trace_finish(void);

#endif
