// SPDX-License-Identifier: MIT
#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t scramble(uint64_t bits)
{
	bits = (bits ^ bits >> 33) * UINT64_C(0xff51afd7ed558ccd);
	bits = (bits ^ bits >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
	return bits ^ bits >> 33;
}

uint64_t gpulock_random(void)
{
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), GRND_NONBLOCK) == sizeof(bits))
		return bits;
	return scramble((uint64_t)gpulock_clock_wall() ^ (uint64_t)getpid() << 40);
}

uint64_t gpulock_hash(const char *text)
{
	uint64_t bits = UINT64_C(0xcbf29ce484222325);

	for (; *text; text++)
		bits = (bits ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	return scramble(bits);
}
