/* SPDX-License-Identifier: MIT */
/* The thread's message, which gpulock_message() returns. Whatever goes in is made printable. */
#ifndef GPULOCK_BASE_ERROR_H
#define GPULOCK_BASE_ERROR_H

#include <errno.h>

#include "base/macros.h"

#define MESSAGE_SIZE 1024

/* The arguments may include gpulock_message(). errno is preserved. */
void gpulock_say(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same, followed by ": " and errno's text. */
void gpulock_say_errno(const char *format, ...) PRINTF_LIKE(1, 2);

static inline int negative_errno(void)
{
	int error = -errno;

	return error < 0 ? error : -EIO;
}

/* Set the message and yield a negative errno. As macros, they let analysers see the sign. */
#define failure(error, ...) (gpulock_say(__VA_ARGS__), -(error))
#define failure_errno(...) (gpulock_say_errno(__VA_ARGS__), negative_errno())
#define failure_memory() failure(ENOMEM, "out of memory")
#define failure_null() failure(EINVAL, "a pointer that is required is NULL")

#endif
