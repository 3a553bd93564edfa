// SPDX-License-Identifier: MIT
#include "base/clock.h"

#include "base/macros.h"

static int64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t gpulock_clock_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

int64_t gpulock_clock_wall(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t gpulock_clock_deadline(int64_t timeout_ms)
{
	int64_t now = gpulock_clock_now();

	if (timeout_ms < 0 || timeout_ms >= (NEVER - now) / MILLISECOND)
		return NEVER;
	return now + timeout_ms * MILLISECOND;
}

struct timespec gpulock_clock_until(int64_t deadline)
{
	int64_t left = deadline - gpulock_clock_now();

	left = MAX(left, 0);
	return (struct timespec){ .tv_sec = left / SECOND, .tv_nsec = left % SECOND };
}
