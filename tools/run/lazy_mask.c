// SPDX-License-Identifier: MIT
/* From the mask that a process of a lazy job has, to the one that puts it on the job's cards. */
#include <stdlib.h>
#include <string.h>

#include "run/lazy.h"

/* Or -1. A child may have inherited the UUIDs of an earlier grant. */
static long place_of(const char *uuid, const char *former, const struct gpulock_lock *lock)
{
	char id[ENTRY_SIZE];
	bool whole_card;
	int index = gpulock_entry_find(&lock->inventory, uuid, &whole_card);

	for (long place = 0; index >= 0 && gpulock_entry_next(&former, id); place++)
		if (!strcmp(id, lock->inventory.devices[index].id))
			return place;
	for (size_t place = 0; index >= 0 && place < lock->selection.count; place++)
		if (lock->selection.indices[place] == (size_t)index)
			return (long)place;
	return -1;
}

int lazy_mask_read(const char *mask, const char *former, const struct gpulock_lock *lock,
		   size_t count, struct selection *places)
{
	char entry[ENTRY_SIZE], *end;

	for (places->count = 0; !mask && places->count < count; places->count++)
		places->indices[places->count] = places->count;
	for (const char *rest = mask; gpulock_entry_next(&rest, entry);) {
		long place = strtol(entry, &end, 10);

		if (gpulock_entry_is_uuid(entry) && !lock) {
			gpulock_selection_add(places, 0);
			break;
		}
		if (gpulock_entry_is_uuid(entry))
			place = place_of(entry, former, lock);
		else if (end == entry || place < 0)
			break; /* as in CUDA, which is how "-1" and "none" hide every card */
		if (place < 0 || (size_t)place >= count)
			return failure(
				EINVAL,
				"CUDA_VISIBLE_DEVICES is '%.200s', but the job has no GPU %s: "
				"it has %zu, numbered from 0",
				mask, entry, count);
		if (!gpulock_selection_add(places, (size_t)place))
			return failure(EINVAL, "CUDA_VISIBLE_DEVICES is '%.200s', with a GPU twice",
				       mask);
	}
	return 0;
}

/* The token's entries for this lock alone, since the process has those of any others. */
static void write_token(const char *token, const char *inherited, struct buffer *changes)
{
	struct token_entry entry;
	struct buffer own = { 0 };

	for (token += inherited ? strlen(inherited) : 0, token += *token == ',';
	     gpulock_token_next(&token, &entry) > 0;)
		gpulock_token_add(&own, &entry);
	gpulock_buffer_printf(changes, "GPULOCK_TOKEN=%s%c", own.length ? own.data : "", '\0');
	changes->failed |= own.failed;
	free(own.data);
}

int lazy_mask_write(struct gpulock_lock *lock, const struct selection *places,
		    struct buffer *changes)
{
	struct selection cards = { .count = places->count };
	bool by_uuid = lock->by_uuid;
	const char *const *variable;
	int error = gpulock_lock_environment(lock, &variable);

	if (error)
		return error;
	for (; *variable; variable++) {
		const char *equals = strchr(*variable, '=');

		if (equals && !strncmp(*variable, "GPULOCK_TOKEN=", strlen("GPULOCK_TOKEN=")))
			write_token(equals + 1, lock->hold->token, changes);
		else if (equals && !strncmp(*variable, "GPULOCK_", strlen("GPULOCK_")))
			gpulock_buffer_printf(changes, "%s%c", *variable, '\0');
	}
	/* Children inherit this mask and ask with it, so a number must also be the card's place. */
	for (size_t i = 0; i < places->count; i++) {
		cards.indices[i] = lock->selection.indices[places->indices[i]];
		by_uuid |= cards.indices[i] != places->indices[i];
	}
	gpulock_inventory_mask(&lock->inventory, &cards, by_uuid, changes);
	return changes->failed ? failure_memory() : 0;
}
