/* SPDX-License-Identifier: MIT */
/* What the processes of a soak tell each other, apart from who is inside. */
#ifndef TESTS_SOAK_BOARD_H
#define TESTS_SOAK_BOARD_H

#include <stdatomic.h>

#include "base/clock.h"
#include "soak/ledger.h"

#define PATIENCE (30 * SECOND)

/* The workers, then the runners, then the administrator. */
#define ADMIN VISITORS
#define MEMBERS (VISITORS + 1)

extern struct board {
	const char *gpulock; /* the command */
	int directories; /* 1 with declared devices, or 2 that share only the driver's files */
	atomic_uint rest; /* if not 0, each member finishes what it is doing and starts no more */
	atomic_uint resting[MEMBERS]; /* the value of `rest` that each has obeyed */
	_Atomic int64_t deleted[KEYS]; /* when each lock file last was */
	atomic_bool fair;

	atomic_ulong grants, nested, nice, under_fair; /* those that the ledger has checked */
	atomic_ulong across; /* of the nested ones, those within a holder of the other directory */
	atomic_ulong refusals, withdrawals, deletions;
	atomic_ulong runs, out_of_time, cancelled_waiters, cancelled_holders, killed_wrappers;
	atomic_ulong reservations, extensions, yielded, lazy;
	atomic_ulong policies, disablings;
} * board;

void board_open(const char *gpulock, int directories);
/* Points this process at one of the lock directories, which are in the working folder. */
void board_use_directory(int index);
/* The one that a visitor uses. */
int board_directory_of(int visitor);
/* The keys that it may ask for. A name is private to its directory, so the second has none. */
unsigned int board_keys_of(int visitor);
/* The key with that id, or -1. */
int board_key_of(const char *id);
/* The name of a key's lock file, valid until the next call. */
const char *board_lock_file(int key);
/* Calls `act` again and again, except during a rest. */
_Noreturn void board_repeat(int member, void (*act)(int member));
/* Enters a visit in the ledger, and counts it. */
void board_enter(const struct visit *visit, bool nice);
/* Deletes a file in this process's lock directory. False if it was not there. */
bool board_delete(const char *name);
/* Has the lock file of any of these keys been deleted since then? */
bool board_deleted_since(unsigned int keys, int64_t time);

#endif
