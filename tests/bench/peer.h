/* SPDX-License-Identifier: MIT */
/* A process that locks and unlocks on command, and tells the time at which it did. */
#ifndef TESTS_BENCH_PEER_H
#define TESTS_BENCH_PEER_H

#include "bench/bench.h"

/* One byte each. An answer is a time, as eight bytes. peer.py follows the same orders. */
enum order {
	LOCK = 'l', /* answers once it holds the lock */
	UNLOCK = 'u', /* does not answer, which would disturb the hand-over */
	WHEN_UNLOCKED = 'w', /* answers with the moment before the last unlock */
	CYCLES = 'c', /* locks and unlocks BATCH times, then answers with how long each took */
};

#define BATCH 50

struct peer {
	pid_t pid;
	int fd;
};

bool is_installed(enum subject subject);

/* Returns once the peer has locked and unlocked once, so that start-up is not measured. */
void peer_start(struct peer *peer, enum subject subject);
void peer_tell(const struct peer *peer, enum order order);
int64_t peer_answer(const struct peer *peer);
int64_t peer_ask(const struct peer *peer, enum order order);
void peer_kill(struct peer *peer);

#endif
