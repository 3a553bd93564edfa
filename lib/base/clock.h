/* SPDX-License-Identifier: MIT */
/* Times are nanoseconds. A deadline is a reading of the monotonic clock, or NEVER. */
#ifndef GPULOCK_BASE_CLOCK_H
#define GPULOCK_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

int64_t gpulock_clock_now(void);
/* Since 1970. Unlike the monotonic clock, it is the same in every time namespace. */
int64_t gpulock_clock_wall(void);
/* NEVER for a negative or absurdly long time. */
int64_t gpulock_clock_deadline(int64_t timeout_ms);
/* What is left, and zero once it has passed, for ppoll(). */
struct timespec gpulock_clock_until(int64_t deadline);

#endif
