/* SPDX-License-Identifier: MIT */
/* What the Windows suites share. Debian has no cmocka for MinGW, so a failure just exits. */
#ifndef TESTS_WINDOWS_SUPPORT_H
#define TESTS_WINDOWS_SUPPORT_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

#include "gpulock.h"

#define check(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *what);

/* Runs a test on the declared devices a, b and c, and checks that it leaves them free. */
#define run_test(test) run_named(#test, test)
void run_named(const char *name, void (*test)(void));

/* Acquires what `options` describes, as in "device=a,b wait=0". */
int take(const char *options, struct gpulock_lock **lock);
/* Could all of these devices be taken now? */
bool is_free(const char *devices);
/* Is this in the library's message? */
bool said(const char *text);

struct child {
	HANDLE process, input, output; /* the output is stdout and stderr together */
	char line[1024];
};

void child_start(struct child *child, const wchar_t *command_line);
/* Waits for the next line, which is empty at the end of the output. */
const char *child_read(struct child *child);
#define check_line(child, text) check(!strcmp(child_read(child), text))
/* Opens the process whose PID is on the next line. */
HANDLE child_read_process(struct child *child);
/* Closes its input, which tells actor.c to go on, and waits for its exit status. */
DWORD child_finish(struct child *child);
void child_kill(struct child *child);

#endif
