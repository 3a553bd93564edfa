/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_BASE_RANDOM_H
#define GPULOCK_BASE_RANDOM_H

#include <stdint.h>

/* Unlikely to repeat, here or in another process. Never fails or waits; not for secrets. */
uint64_t gpulock_random(void);

#endif
