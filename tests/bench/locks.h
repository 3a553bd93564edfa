/* SPDX-License-Identifier: MIT */
/* The locks that are compared, behind one pair of calls. filelock is in peer.py. */
#ifndef TESTS_BENCH_LOCKS_H
#define TESTS_BENCH_LOCKS_H

#include "bench/bench.h"

#define POLL_PERIOD (25 * MILLISECOND)

struct held {
	enum subject subject;
	struct gpulock_lock *lock;
	char path[16];
	int fd;
};

void take(struct held *held, enum subject subject, int device);
void give(struct held *held);

#endif
