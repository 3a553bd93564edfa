/* SPDX-License-Identifier: MIT */
/* Which cards are worth giving to a request, going by their sizes. */
#ifndef GPULOCK_POLICY_FIT_H
#define GPULOCK_POLICY_FIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct card {
	uint64_t memory; /* 0 if unknown */
	bool part; /* of a larger card */
	bool integrated; /* in the processor */
	bool fits; /* at first, whether it works */
};

/* The size that a card is sold as: 80G for one that reports 79.6G, and 24G for 22.5G. */
uint64_t gpulock_size_as_sold(uint64_t memory);
/*
 * Rules out the cards that are smaller than `least`. Then, if `wanted` is not 0 and so many others
 * are left, it rules out display cards. Returns how many fit.
 */
size_t gpulock_fit(struct card *cards, size_t count, uint64_t least, size_t wanted);

#endif
