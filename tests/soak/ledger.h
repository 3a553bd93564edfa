/* SPDX-License-Identifier: MIT */
/*
 * Who is inside, kept in shared memory without the library's help. It has no lock that a killed
 * worker could keep. A worker writes itself in after it has locked and out before it unlocks, so
 * any two that the ledger shows together really did hold their locks together. A job can be killed
 * at any moment by its keeper, so it counts only while the kernel shows a lock that it has taken.
 */
#ifndef TESTS_SOAK_LEDGER_H
#define TESTS_SOAK_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

#define WORKERS 12
#define RUNNERS 3
#define VISITORS (WORKERS + RUNNERS)
#define DEVICES 4
#define KEYS (DEVICES + 2) /* the devices a to d, then the names e and f */
#define DEPTH 4

#define for_each_key(each, keys)                     \
	for (int(each) = 0; (each) < KEYS; (each)++) \
		if ((keys) >> (each)&1)

/* Shares are in 24ths, which are also a device's gigabytes. */
#define WHOLE 24
#define EXCLUSIVE (WHOLE + 1)

/* A holding of one key, after the holdings that it is nested in. */
struct chain {
	unsigned int depth;
	struct link {
		uint64_t visit; /* different for every grant; modulo VISITORS, whose it is */
		unsigned int share;
	} links[DEPTH];
};

struct visit {
	uint64_t id;
	unsigned int keys; /* a bit for each that it holds */
	unsigned int undrainable; /* those that `disable --wait` may miss; inherited too */
	struct chain chains[KEYS]; /* those of other keys are as it inherited them */
	char token[1024]; /* if not empty, others may lock within it */
};

void ledger_open(void);
uint64_t ledger_new_id(int visitor);

/* Ends the process if the visit does not fit beside those that are inside. */
void ledger_enter(const struct visit *visit);
/* Also for a worker that has been stopped in order to be killed. */
void ledger_leave(int visitor);

/* For a job's own process, which has not opened the ledger. */
void ledger_show_life(uint64_t id);
bool ledger_is_alive(uint64_t id);

bool ledger_is_inside(uint64_t id);
/* Copies someone's visit. False if it is not inside. */
bool ledger_read(int visitor, struct visit *visit);

#endif
