/* SPDX-License-Identifier: MIT */
/*
 * cmocka tests that take turns on a GPU, and skip where there is none.
 *
 *	static void test_kernel(void **state)
 *	{
 *		gpulock_skip_without_gpu();
 *		... device 0 is ours ...
 *	}
 *	const struct CMUnitTest tests[] = { gpulock_cmocka_test(test_kernel) };
 *
 * The fixtures leave *state to the test, so other fixtures can call them.
 */
#ifndef GPULOCK_CMOCKA_H
#define GPULOCK_CMOCKA_H

#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

#include "gpulock.h"

/* An entry for a table of tests, which runs with device 0 to itself. */
#define gpulock_cmocka_test(test) \
	cmocka_unit_test_setup_teardown(test, gpulock_cmocka_setup, gpulock_cmocka_teardown)

/*
 * The first line of a test: skips it if there is no GPU, and fails it if there should be one.
 * A fixture cannot do this, because cmocka reports a skip there as an error.
 */
#define gpulock_skip_without_gpu()                                                  \
	do {                                                                        \
		if (gpulock_cmocka_probe() == -ENODEV || gpulock_cmocka_.too_few) { \
			print_message("skip: %s\n", gpulock_cmocka_.reason);        \
			skip();                                                     \
		} else if (gpulock_cmocka_probe()) {                                \
			fail_msg("%s", gpulock_cmocka_.reason);                     \
		}                                                                   \
	} while (0)

/* Private. Weak, so that a program has one however many of its files include this header. */
struct gpulock_cmocka_state_ {
	struct gpulock_lock *lock;
	int probed, verdict, too_few;
	char reason[1024];
};
extern struct gpulock_cmocka_state_ gpulock_cmocka_;
#ifdef _MSC_VER
__declspec(selectany) struct gpulock_cmocka_state_ gpulock_cmocka_ = { 0 };
#else
__attribute__((weak)) struct gpulock_cmocka_state_ gpulock_cmocka_;
#endif

static inline int gpulock_cmocka_note_(int result)
{
	snprintf(gpulock_cmocka_.reason, sizeof(gpulock_cmocka_.reason), "%s", gpulock_message());
	return result;
}

/* gpulock_probe() for one GPU. It can take seconds, so it is asked only once. */
static inline int gpulock_cmocka_probe(void)
{
	if (!gpulock_cmocka_.probed)
		gpulock_cmocka_.verdict = gpulock_cmocka_note_(gpulock_probe(1, NULL));
	gpulock_cmocka_.probed = 1;
	return gpulock_cmocka_.verdict;
}

/* The running test's lock, which the teardown releases; NULL if the test is to be skipped. */
static inline struct gpulock_lock *gpulock_cmocka_lock(void)
{
	return gpulock_cmocka_.lock;
}

/* cmocka calls a teardown after a failed assertion too. */
static inline int gpulock_cmocka_teardown(void **state)
{
	int error = gpulock_release(gpulock_cmocka_.lock);

	(void)state;
	gpulock_cmocka_.lock = NULL;
	gpulock_cmocka_.too_few = 0;
	if (error)
		print_error("%s\n", gpulock_message());
	return error ? -1 : 0;
}

/* For a setup of your own, which returns this: 0 with the lock or a skip to come, else -1. */
static inline int gpulock_cmocka_acquire(const struct gpulock_request *request)
{
	int error;

	/* No teardown follows a setup that failed after this call. */
	gpulock_cmocka_teardown(NULL);
	error = gpulock_cmocka_probe();
	if (error == -ENODEV)
		return 0;
	if (!error)
		error = gpulock_cmocka_note_(gpulock_acquire(request, &gpulock_cmocka_.lock));
	if (gpulock_lock_warning(gpulock_cmocka_.lock))
		print_error("gpulock: %s\n", gpulock_lock_warning(gpulock_cmocka_.lock));
	/* No machine has so many GPUs, so this asks only whether a skip is allowed. */
	gpulock_cmocka_.too_few = error == -ENODEV && gpulock_probe(INT_MAX, NULL) == -ENODEV;
	if (!error || gpulock_cmocka_.too_few)
		return 0;
	print_error("%s\n", gpulock_cmocka_.reason);
	return -1;
}

/* Takes device 0, which is the one that CUDA uses unless told otherwise. */
static inline int gpulock_cmocka_setup(void **state)
{
	struct gpulock_request *request;
	int result = -1;

	(void)state;
	if (gpulock_request_new(&request) || gpulock_request_set_devices(request, "0"))
		print_error("%s\n", gpulock_message());
	else
		result = gpulock_cmocka_acquire(request);
	gpulock_request_free(request);
	return result;
}

#ifdef __cplusplus
}
#endif

#endif
