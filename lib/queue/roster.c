// SPDX-License-Identifier: MIT
#include "queue/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "lock/slot.h"
#include "queue/ticket.h"

static int add_record(struct roster *roster, const struct record *record)
{
	struct record *records =
		gpulock_array_grow(roster->records, roster->record_count, sizeof(*records));

	if (!records)
		return failure_memory();
	roster->records = records;
	records[roster->record_count++] = *record;
	return 0;
}

/* The entry belongs to the record that was added last. */
static int add_entry(struct roster *roster, const char *key, struct roster_entry entry)
{
	struct roster_entry *entries =
		gpulock_array_grow(roster->entries, roster->count, sizeof(*entries));

	if (!entries)
		return failure_memory();
	snprintf(entry.key, sizeof(entry.key), "%s", key);
	entry.record = roster->record_count - 1;
	roster->entries = entries;
	entries[roster->count++] = entry;
	return 0;
}

static int add_holder(struct roster *roster, const char *key, uint32_t slot,
		      const struct record *record, bool lingering)
{
	const struct process *process = &record->process;
	struct roster_entry entry = {
		.stopped = process->pid && gpulock_process_liveness(process) == PROCESS_STOPPED,
		.lingering = lingering,
		.weight = record->path.steps[record->path.depth - 1].weight,
		.depth = record->path.depth - 1,
		.order = (uint64_t)record->since * MAX_HOLDERS + slot,
	};
	int ret = add_record(roster, record);

	return ret ? ret : add_entry(roster, key, entry);
}

static int is_locked(const struct file *file, uint32_t slot)
{
	return file->fd < 0 ? 0 : gpulock_bytes_find(file->fd, gpulock_slot_span(slot), NULL);
}

static int add_stamped(struct roster *roster, const struct file *file, const char *key,
		       struct occupancy *seen)
{
	struct record record;
	int ret;

	for (uint32_t slot = 0; (ret = gpulock_slot_next(file, &slot, &record)) > 0; slot++) {
		int locked = is_locked(file, slot);

		/* Read it again: its holder may have left, and lived on, since we first did. */
		ret = locked ? locked : gpulock_slot_read(file, slot, &record);
		if (ret < 0)
			break;
		if (!ret || (!locked && !gpulock_slot_lingers(&record)))
			continue;
		gpulock_occupancy_add(seen, record.path.steps[0]);
		ret = add_holder(roster, key, slot, &record, !locked);
		if (ret)
			break;
	}
	return ret;
}

/*
 * A mark that no record explains belongs to a holder whose file was deleted, unless its owner is
 * on the way in (its slot is locked) or on the way out (the mark is gone at the end).
 */
static int add_unstamped(struct roster *roster, const struct file *file, const char *key,
			 const struct occupancy *before, const struct occupancy *seen)
{
	struct record record;
	struct occupancy after;
	int ret = 0;

	gpulock_record_unknown(&record);
	for (uint32_t slot = 0; ret >= 0 && slot < MAX_HOLDERS; slot++) {
		if (!before->slots[slot] || seen->slots[slot] || (ret = is_locked(file, slot)))
			continue;
		ret = gpulock_mark_read_holders(file->dir, gpulock_hash(key), &after);
		if (ret || !after.slots[slot])
			continue;
		record.path.steps[0] = (struct step){ slot, after.slots[slot] - 1 };
		ret = add_holder(roster, key, slot, &record, false);
	}
	return MIN(ret, 0);
}

static int add_holders(struct roster *roster, const struct directory *dir, const char *key)
{
	struct occupancy marked, seen = { 0 };
	struct file file;
	int ret;

	ret = gpulock_mark_read_holders(dir, gpulock_hash(key), &marked);
	if (ret)
		return ret;
	gpulock_file_init(&file, dir, FILE_LOCK, key, 0);
	ret = gpulock_file_open(&file, S_IFREG, O_RDONLY);
	if (!ret)
		ret = add_stamped(roster, &file, key, &seen);
	if (!ret || ret == -ENOENT || ret == -EEXIST || ret == -EAGAIN)
		ret = add_unstamped(roster, &file, key, &marked, &seen);
	gpulock_file_close(&file);
	return ret;
}

static int add_waiter(struct roster *roster, const struct directory *dir, uint32_t seat)
{
	struct ticket_text ticket;
	bool fresh;
	int ret = gpulock_ticket_read(dir, seat, &ticket, &fresh);

	if (ret <= 0)
		return ret;
	ret = add_record(roster, &ticket.record);
	for (size_t i = 0; !ret && i < ticket.want_count; i++) {
		struct roster_entry entry = {
			.waiting = true,
			.stopped = !fresh,
			.weight = ticket.wants[i].weight,
			.depth = ticket.wants[i].depth,
			.needed = ticket.needed,
			.order = PLACE(ticket.number, seat),
		};

		ret = add_entry(roster, ticket.wants[i].key, entry);
	}
	return ret;
}

static int compare_entries(const void *first, const void *second)
{
	const struct roster_entry *a = first, *b = second;
	int keys = strcmp(a->key, b->key);

	if (keys || a->waiting != b->waiting)
		return keys ? keys : a->waiting - b->waiting;
	return (a->order > b->order) - (a->order < b->order);
}

static int finish(struct roster *roster, int ret)
{
	if (ret)
		gpulock_roster_free(roster);
	else if (roster->count)
		qsort(roster->entries, roster->count, sizeof(*roster->entries), compare_entries);
	return ret;
}

struct listing {
	struct directory dir;
	struct roster *roster;
	const char *const *keys; /* whose holders have been read already */
	size_t key_count;
};

static int add_file(void *data, const char *name)
{
	const struct listing *listing = data;
	enum file_kind kind;
	char key[KEY_SIZE];
	uint32_t seat;

	if (!gpulock_name_parse(name, &kind, key, &seat))
		return 0;
	if (kind == FILE_TICKET)
		return add_waiter(listing->roster, &listing->dir, seat);
	for (size_t i = 0; i < listing->key_count; i++)
		if (!strcmp(key, listing->keys[i]))
			return 0;
	return kind == FILE_LOCK ? add_holders(listing->roster, &listing->dir, key) : 0;
}

int gpulock_roster_read(const char *const *keys, size_t key_count, struct roster *roster)
{
	struct listing listing = { .roster = roster, .keys = keys, .key_count = key_count };
	int ret = gpulock_directory_open(&listing.dir, false);

	*roster = (struct roster){ 0 };
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	for (size_t i = 0; !ret && i < key_count; i++)
		ret = add_holders(roster, &listing.dir, keys[i]);
	if (!ret)
		ret = gpulock_directory_list(&listing.dir, add_file, &listing);
	gpulock_directory_close(&listing.dir);
	return finish(roster, ret);
}

int gpulock_roster_read_holders(const struct directory *dir, const char *key, struct roster *roster)
{
	*roster = (struct roster){ 0 };
	return finish(roster, add_holders(roster, dir, key));
}

void gpulock_roster_free(struct roster *roster)
{
	free(roster->entries);
	free(roster->records);
	*roster = (struct roster){ 0 };
}
