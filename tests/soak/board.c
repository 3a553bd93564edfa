// SPDX-License-Identifier: MIT
#include "soak/board.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench/harness.h"

struct board *board;

void board_open(const char *gpulock)
{
	board = shared_memory(sizeof(*board));
	board->gpulock = gpulock;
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
	bool nested = false;

	ledger_enter(visit);
	if (!visit->keys || !ledger_is_inside(visit->id))
		return;
	for_each_key (key, visit->keys)
		nested |= visit->chains[key].depth > 1;
	board->grants++;
	board->nested += nested;
	board->nice += nice;
	board->under_fair += board->fair;
}

static void note_deletion(const char *name)
{
	name += name[0] == '@';
	if (name[0] >= 'a' && name[0] < 'a' + KEYS && !strcmp(name + 1, ".lock"))
		board->deleted[name[0] - 'a'] = gpulock_clock_now();
}

/* Noted on both sides, because the caller may be stopped or killed on either. */
bool board_delete(const char *name)
{
	char path[PATH_MAX];
	bool deleted;

	snprintf(path, sizeof(path), LOCKS "/%s", name);
	note_deletion(name);
	deleted = !unlink(path);
	note_deletion(name);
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
