/* SPDX-License-Identifier: MIT */
/* The public calls through pointers, so that a test's process can run on another release. */
#ifndef TESTS_SUPPORT_LIBRARY_H
#define TESTS_SUPPORT_LIBRARY_H

#include "gpulock.h"

#define LIBRARY_CALLS(X)         \
	X(acquire)               \
	X(lock_count)            \
	X(lock_environment)      \
	X(lock_id)               \
	X(lock_set_pid)          \
	X(message)               \
	X(release)               \
	X(request_free)          \
	X(request_new)           \
	X(request_parse)         \
	X(request_set_cancel_fd) \
	X(request_set_count)     \
	X(request_set_devices)   \
	X(request_set_flags)     \
	X(request_set_fraction)  \
	X(request_set_memory)    \
	X(request_set_name)      \
	X(request_set_progress)  \
	X(request_set_shared)    \
	X(request_set_timeout)   \
	X(status_json)

/* The code that the test is linked with, until library_load(). */
extern struct library {
#define X(call) __typeof__(gpulock_##call) *call; /* NOLINT(*-macro-parentheses) */
	LIBRARY_CALLS(X)
#undef X
} library;

/* Switches this process to a shared library, or aborts. */
void library_load(const char *path);

#endif
