/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_BASE_MACROS_H
#define GPULOCK_BASE_MACROS_H

#include <sys/param.h> /* MIN, MAX */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

#endif
