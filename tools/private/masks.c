// SPDX-License-Identifier: MIT
/* Undoing the mask of a lock that is gone, as a tmux server hands on long afterwards. */
#include <stdlib.h>

#include "format/outer.h"
#include "format/token.h"
#include "lock/mark.h"
#include "private.h"
#include "queue/roster.h"

static bool restore(const struct directory *dir, const char *note)
{
	struct masks current = { .directory = gpulock_file_id(dir->fd) }, outer;
	char room[MAX_NOTE_LENGTH];

	for (size_t i = 0; i < MASK_COUNT; i++)
		current.values[i] = getenv(gpulock_mask_names[i]);
	if (!gpulock_outer_parse(note, &current, &outer, room))
		return false;
	for (size_t i = 0; i < MASK_COUNT; i++) {
		if (outer.values[i])
			setenv(gpulock_mask_names[i], outer.values[i], 1);
		else
			unsetenv(gpulock_mask_names[i]);
	}
	return true;
}

/* A job whose keeper was killed has no grant, but holds on by its record. */
bool private_encloses_us(const struct directory *dir, const struct token_entry *entry)
{
	struct roster holders = { 0 };
	bool found = gpulock_mark_is_granted(dir, &entry->scope, entry->grant);

	if (!found)
		gpulock_roster_add_holders(&holders, dir, entry->scope.key);
	for (size_t i = 0; i < holders.holder_count; i++)
		found |= holders.holders[i].lingering &&
			 gpulock_proc_is_ancestor(holders.holders[i].record.process.pid);
	gpulock_roster_free(&holders);
	return found;
}

/* The notes of the innermost locks on devices that are gone, outermost first. */
static size_t find_notes(const struct directory *dir, const char *token, const char **notes,
			 size_t most)
{
	struct token_entry entry;
	size_t count = 0;

	while (gpulock_token_next(&token, &entry) > 0) {
		if (entry.scope.key[0] == KEY_NAMED)
			continue;
		if (private_encloses_us(dir, &entry))
			count = 0;
		else if (entry.note && count < most)
			notes[count++] = entry.note;
	}
	return count;
}

uint64_t private_ended_grant(void)
{
	const char *token = getenv("GPULOCK_TOKEN");
	struct token_entry entry;
	struct directory dir;
	bool encloses = false;

	if (!gpulock_token_last(token, &entry))
		return 0;
	if (!gpulock_directory_open(&dir, false))
		encloses = private_encloses_us(&dir, &entry);
	gpulock_directory_close(&dir);
	return encloses ? 0 : gpulock_token_digest(entry.grant);
}

bool private_restore_masks(void)
{
	const char *token = getenv("GPULOCK_TOKEN"), *notes[4 * MAX_DEPTH];
	struct directory dir;
	size_t count, left;

	if (!token || gpulock_directory_open(&dir, false))
		return false;
	count = left = find_notes(&dir, token, notes, COUNT_OF(notes));
	while (left && restore(&dir, notes[left - 1]))
		left--;
	gpulock_directory_close(&dir);
	return left < count;
}
