/* SPDX-License-Identifier: MIT */
/* A process that makes random requests until it is killed. */
#ifndef TESTS_SOAK_WORKER_H
#define TESTS_SOAK_WORKER_H

#include <stdatomic.h>

#include "soak/ledger.h"

#define LOCKS "locks" /* the lock directory, in the working folder */

/* Shared by all. */
struct board {
	atomic_uint rest; /* if not 0, workers finish their request and make no more */
	atomic_uint resting[WORKERS]; /* the value of `rest` that each has obeyed */
	atomic_ulong grants, nested; /* those that the ledger has checked */
	atomic_ulong refusals, cancellations, deletions;
};

/* A signal handler interrupts some of its waits. */
_Noreturn void work(struct board *board, int worker, uint64_t seed);

#endif
