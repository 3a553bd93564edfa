// SPDX-License-Identifier: MIT
#include "soak/board.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/harness.h"
#include "soak/plan.h"

#define CARD_ID "GPU-aaaa000%d-1111-2222-3333-444455556666" /* of the driver doubles */

struct board *board;

void board_open(const char *gpulock, int directories)
{
	board = shared_memory(sizeof(*board));
	board->gpulock = gpulock;
	board->directories = directories;
}

void board_use_directory(int index)
{
	must(!setenv("GPULOCK_DIR", index ? "other" : "locks", 1));
}

/* Both directories get workers of every user and of the PID namespaces, and runners. */
int board_directory_of(int visitor)
{
	return (visitor < WORKERS ? visitor / 6 : visitor) % board->directories;
}

unsigned int board_keys_of(int visitor)
{
	return board_directory_of(visitor) ? ALL_DEVICES : (1U << KEYS) - 1;
}

const char *board_lock_file(int key)
{
	static char name[64];

	if (key < DEVICES && board->directories > 1)
		snprintf(name, sizeof(name), CARD_ID ".lock", key);
	else
		snprintf(name, sizeof(name), "%s%c.lock", key < DEVICES ? "" : "@", 'a' + key);
	return name;
}

int board_key_of(const char *id)
{
	for (int key = 0; key < KEYS; key++) {
		const char *file = board_lock_file(key) + (key >= DEVICES);

		if (!strncmp(id, file, strcspn(file, ".")))
			return key;
	}
	return -1;
}

void board_repeat(int member, void (*act)(int member))
{
	for (;;) {
		unsigned int rest = board->rest;

		board->resting[member] = rest;
		if (rest)
			sleep_for(2 * MILLISECOND);
		else
			act(member);
	}
}

void board_enter(const struct visit *visit, bool nice)
{
	int directory = board_directory_of((int)(visit->id % VISITORS));
	bool nested = false, across = false;

	ledger_enter(visit);
	if (!visit->keys || !ledger_is_inside(visit->id))
		return;
	for_each_key (key, visit->keys) {
		const struct chain *chain = &visit->chains[key];

		nested |= chain->depth > 1;
		across |= board_directory_of((int)(chain->links[0].visit % VISITORS)) != directory;
	}
	board->across += across;
	board->grants++;
	board->nested += nested;
	board->nice += nice;
	board->under_fair += board->fair;
}

static void note_deletion(const char *name)
{
	for (int key = 0; key < KEYS; key++)
		if (!strcmp(name, board_lock_file(key)))
			board->deleted[key] = gpulock_clock_now();
}

/* Noted on both sides, because the caller may be stopped or killed on either. */
bool board_delete(const char *name)
{
	char path[PATH_MAX];
	bool deleted;

	snprintf(path, sizeof(path), "%s/%s", getenv("GPULOCK_DIR"), name);
	note_deletion(strchr(path, '/') + 1);
	deleted = !unlink(path);
	note_deletion(strchr(path, '/') + 1);
	board->deletions += deleted;
	return deleted;
}

bool board_deleted_since(unsigned int keys, int64_t time)
{
	for_each_key (key, keys)
		if (board->deleted[key] >= time)
			return true;
	return false;
}
