/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_BASE_RANDOM_H
#define GPULOCK_BASE_RANDOM_H

#include <stdint.h>

/* Unlikely to repeat, here or in another process. Never fails or waits; not for secrets. */
uint64_t gpulock_random(void);

/* FNV-1a, then the MurmurHash3 finaliser. Offsets in the lock directory depend on it. */
uint64_t gpulock_hash(const char *text);

#endif
