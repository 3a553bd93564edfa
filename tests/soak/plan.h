/* SPDX-License-Identifier: MIT */
/* A random request, which workers put to the library and runners to the command. */
#ifndef TESTS_SOAK_PLAN_H
#define TESTS_SOAK_PLAN_H

#include "soak/ledger.h"

#define ALL_DEVICES ((1U << DEVICES) - 1)

struct plan {
	unsigned int keys; /* that would do */
	int count; /* how many of them */
	char list[2 * DEVICES]; /* a name, some devices, or nothing for any device */
	bool is_name, counted, all; /* `counted`: the request states its count */
	unsigned int share;
	bool by_memory, nice;
};

/* This process's random choices. */
void pick_seed(uint64_t seed);
uint32_t pick(uint32_t limit);
bool one_in(uint32_t chances);
int pick_key(unsigned int keys);

/* The first key is one of `among`. */
struct plan plan_choose(unsigned int among, bool nested);
/* Adds a granted id to a set of keys. It must be one that was asked for, and new. */
void plan_add_key(const struct plan *plan, const char *id, unsigned int *keys);

#endif
