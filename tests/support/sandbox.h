/* SPDX-License-Identifier: MIT */
/* What every cmocka suite starts from: a scratch folder, a lock directory and a clean slate. */
#ifndef TESTS_SUPPORT_SANDBOX_H
#define TESTS_SUPPORT_SANDBOX_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/macros.h"

/* How long to wait for something that must happen. Only a failing test waits it out. */
#define PATIENCE_MS 60000

/*
 * Makes a scratch folder that all users may write to, points GPULOCK_DIR at a missing "locks"
 * inside it, declares the devices a, b, c and d with 24G each, and clears masks and tokens.
 * The teardown kills and reaps what sandbox_fork() started, and removes the folder.
 */
int sandbox_setup(void **state);
int sandbox_teardown(void **state);
#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, sandbox_teardown)

/* Has the teardown call `function`. */
void sandbox_defer(void (*function)(void *data), void *data);

/* Absolute paths in the scratch folder, the build and the source. The last 16 stay valid. */
const char *scratch_path(const char *format, ...) PRINTF_LIKE(1, 2);
/* Points this process at a second lock directory. */
void use_other_directory(void);
const char *build_path(const char *format, ...) PRINTF_LIKE(1, 2);
const char *source_path(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes a file, making the folders above it. */
void write_file(const char *path, const char *text);
/* The first 64 KiB of a file, valid until the next call. */
const char *read_file(const char *path);

/* Forks a child that dies with the suite, and that a failed assertion aborts. It must _exit(). */
pid_t sandbox_fork(void);
/* Waits for such a child and returns its wait status. */
int sandbox_wait(pid_t pid);

#define SKIPPED 77
/* Skips the test, saying why. A child exits with SKIPPED, for its parent to pass on. */
_Noreturn void skip_because(const char *reason);
void need_root(void);
/* For root, in a child. */
void become_user(uid_t uid);

/* cmocka's assertions return, as far as an analyser can tell. These do not. */
_Noreturn void give_up(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
#define require(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, "%s", #condition))

/* For changes that nothing announces. */
#define await(condition)                                                                         \
	for (int64_t deadline = gpulock_clock_deadline(PATIENCE_MS); !(condition); usleep(1000)) \
	require(gpulock_clock_now() < deadline)

void check_contains(const char *file, int line, const char *text, const char *part);
#define assert_contains(text, part) check_contains(__FILE__, __LINE__, text, part)

#endif
