// SPDX-License-Identifier: MIT
#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

uint64_t gpulock_random(void)
{
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), GRND_NONBLOCK) == sizeof(bits))
		return bits;
	return (uint64_t)gpulock_clock_wall() ^ (uint64_t)getpid() << 40;
}
