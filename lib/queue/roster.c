// SPDX-License-Identifier: MIT
#include "queue/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "lock/disabled.h"
#include "lock/mark.h"
#include "lock/slot.h"
#include "queue/build.h"
#include "queue/ticket.h"
#include "store/history.h"
#include "store/settings.h"
#include "store/unreleased.h"

static int add_holder(struct roster *roster, const char *key, uint32_t slot,
		      const struct record *record, bool lingering)
{
	const struct process *process = &record->process;
	struct roster_entry entry = {
		.record = *record,
		.stopped = !roster->brief && process->pid &&
			   gpulock_process_liveness(process) == PROCESS_STOPPED,
		.keeper_stopped = !roster->brief && !lingering && record->keeper != process->pid &&
				  gpulock_process_is_stopped(record->keeper, process),
		.lingering = lingering,
		.weight = record->path.steps[record->path.depth - 1].weight,
		.depth = record->path.depth - 1,
		.order = record->began.date / 1000 * MAX_HOLDERS + slot,
	};
	int ret = gpulock_queue_add_holder(&roster->queue, key, record, lingering);

	memcpy(entry.key, key, strlen(key) + 1);
	return ret ? ret : array_append(roster->holders, roster->holder_count, entry);
}

static int is_locked(const struct file *file, uint32_t slot)
{
	return file->fd < 0 ? 0 : gpulock_bytes_find(file->fd, gpulock_slot_bytes(slot), NULL);
}

/* Takes the slots that the records explain out of `marked`. */
static int add_stamped(struct roster *roster, const struct file *file, const char *key,
		       struct occupancy *marked)
{
	struct moment now = gpulock_moment_now();
	struct record record;
	int ret;

	for (uint32_t slot = 0; (ret = gpulock_slot_next(file, &slot, &record)) > 0; slot++) {
		int locked = is_locked(file, slot);

		/* Read it again: its holder may have left, and lived on, since we first did. */
		ret = locked ? locked : gpulock_slot_read(file, slot, &record);
		if (ret < 0)
			break;
		if (!ret)
			continue;
		if (!locked && !gpulock_slot_lingers(&record)) {
			if (roster->settles && is_chargeable(&record))
				gpulock_unreleased_settle(file, key, slot);
			continue;
		}
		gpulock_unreleased_witness(file, slot, &record, now);
		gpulock_record_follow_clock(&record, now);
		marked->slots[record.path.steps[0].slot] = 0;
		ret = add_holder(roster, key, slot, &record, !locked);
		if (ret)
			break;
	}
	return ret;
}

static int is_entering(const struct file *file, uint32_t slot)
{
	int ret = is_locked(file, IN_LIEU_OF(slot));

	return ret ? MIN(ret, 0) : is_locked(file, slot);
}

/*
 * A mark that no record explains belongs to a holder in another directory, or whose file was
 * deleted or had no room, unless its owner is on the way in or out (the mark is gone at the end).
 */
static int add_unstamped(struct roster *roster, const struct file *file, const char *key,
			 struct occupancy *marked)
{
	bool unexplained[MAX_HOLDERS] = { false }, any = false;
	struct record record;
	int ret = 0;

	for (uint32_t slot = 0; slot < marked->extent; slot++) {
		ret = marked->slots[slot] ? is_entering(file, slot) : 1;
		if (ret < 0)
			return ret;
		any |= unexplained[slot] = !ret;
	}
	if (!any)
		return 0;
	ret = gpulock_mark_read_holders(file->dir, gpulock_hash(key), marked);
	gpulock_record_unknown(&record);
	for (uint32_t slot = 0; !ret && slot < marked->extent; slot++) {
		if (!unexplained[slot] || !marked->slots[slot])
			continue;
		record.path.steps[0] = (struct step){ slot, marked->slots[slot] - 1 };
		ret = add_holder(roster, key, slot, &record, false);
		if (!ret)
			roster->holders[roster->holder_count - 1].elsewhere = marked->elsewhere;
	}
	return ret;
}

static int add_holders(struct roster *roster, const struct directory *dir, const char *key)
{
	struct occupancy marked;
	struct file file;
	int ret;

	ret = gpulock_mark_read_holders(dir, gpulock_hash(key), &marked);
	if (ret)
		return ret;
	gpulock_file_init(&file, dir, FILE_LOCK, key, 0);
	ret = dir->fd < 0 ? -ENOENT : gpulock_file_open(&file, S_IFREG, O_RDONLY);
	if (!ret)
		ret = add_stamped(roster, &file, key, &marked);
	if (!ret || file_is_absent(ret))
		ret = add_unstamped(roster, &file, key, &marked);
	gpulock_file_close(&file);
	return ret;
}

static int by_order(const void *first, const void *second)
{
	const struct roster_entry *a = first, *b = second;
	int keys = strcmp(a->key, b->key);

	return keys ? keys : (a->order > b->order) - (a->order < b->order);
}

static void sort(struct roster_entry *entries, size_t count)
{
	if (count)
		qsort(entries, count, sizeof(*entries), by_order);
}

int gpulock_roster_add_holders(struct roster *roster, const struct directory *dir, const char *key)
{
	size_t before = roster->holder_count;
	uint64_t id = gpulock_hash(key);
	int ret;

	for (size_t i = 0; i < roster->keys_read_count; i++)
		if (roster->keys_read[i] == id)
			return 0;
	ret = array_append(roster->keys_read, roster->keys_read_count, id);
	if (!ret)
		ret = add_holders(roster, dir, key);
	if (roster->holder_count > before)
		sort(roster->holders + before, roster->holder_count - before);
	return ret;
}

void gpulock_roster_visit(const struct directory *dir, const char *key)
{
	struct roster roster = { .brief = true, .settles = true };

	add_holders(&roster, dir, key);
	gpulock_roster_free(&roster);
}

int gpulock_roster_complete(struct roster *roster, const struct directory *dir,
			    struct policy policy)
{
	struct queue *queue = &roster->queue;

	for (size_t i = 0; i < queue->scope_count; i++) {
		char key[KEY_SIZE]; /* a copy, as adding holders moves the scopes */
		int ret = gpulock_roster_add_holders(roster, dir,
						     memcpy(key, queue->scopes[i].key, KEY_SIZE));

		if (ret)
			return ret;
	}
	queue->now = gpulock_clock_wall() / MILLISECOND;
	queue->policy = policy;
	for (size_t i = 0; i < queue->scope_count; i++)
		queue->scopes[i].disabled = queue->scopes[i].is_device &&
					    gpulock_is_disabled(dir, queue->scopes[i].key);
	for (size_t i = 0; policy.fair && i < queue->usage_count; i++)
		queue->usages[i].use = gpulock_history_use(dir, queue->usages[i].uid, queue->now);
	return gpulock_queue_order(queue);
}

struct directory_scan {
	struct roster *roster;
	struct table table;
};

static int add_waiter(struct roster *roster, const struct table *table, uint32_t seat)
{
	struct ticket *ticket;
	int state = gpulock_ticket_read(table->file.dir, seat, &ticket), ret;
	struct waiter waiter;
	struct row row;
	int64_t jump;

	if (!ticket)
		return state;
	jump = gpulock_record_follow_clock(&ticket->record, gpulock_moment_now());
	ret = gpulock_queue_add_wants(&roster->queue, ticket, seat, &waiter);
	if (gpulock_table_find(table, waiter.place, &row))
		gpulock_queue_apply_row(&waiter, &row, jump);
	waiter.stopped = state == TICKET_SILENT;
	waiter.entry = roster->waiter_count;
	if (!ret)
		ret = gpulock_queue_add_waiter(&roster->queue, &waiter);
	if (!ret)
		ret = array_append(roster->waiters, roster->waiter_count,
				   { .record = ticket->record,
				     .order = waiter.place,
				     .stopped = waiter.stopped,
				     .ancestry = ticket->ancestry });
	free(ticket);
	return ret;
}

static int add_file(void *data, const char *name)
{
	struct directory_scan *scan = data;
	enum file_kind kind;
	char key[KEY_SIZE];
	uint32_t seat;

	if (!gpulock_name_parse(name, &kind, key, &seat))
		return 0;
	if (kind == FILE_LOCK)
		return gpulock_roster_add_holders(scan->roster, scan->table.file.dir, key);
	return kind == FILE_TICKET ? add_waiter(scan->roster, &scan->table, seat) : 0;
}

/* Sorts the entries, and has each waiter and its entry point at each other. */
static void link_entries(struct roster *roster)
{
	struct queue *queue = &roster->queue;

	for (size_t i = 0; i < queue->waiter_count; i++)
		roster->waiters[queue->waiters[i].entry].waiter = &queue->waiters[i];
	sort(roster->holders, roster->holder_count);
	sort(roster->waiters, roster->waiter_count);
	for (size_t i = 0; i < roster->waiter_count; i++) {
		roster->waiters[i].waiter->entry = i;
		roster->waiters[i].waiter->ancestry = &roster->waiters[i].ancestry;
	}
}

int gpulock_roster_read_in(const struct directory *dir, const char *const *keys, size_t key_count,
			   struct roster *roster)
{
	struct directory_scan scan = { .roster = roster };
	int ret;

	*roster = (struct roster){ 0 };
	gpulock_table_init(&scan.table, dir);
	ret = dir->fd < 0 ? 0 : gpulock_table_open(&scan.table, O_RDONLY);
	for (size_t i = 0; !ret && i < key_count; i++)
		ret = gpulock_roster_add_holders(roster, dir, keys[i]);
	if (!ret && dir->fd >= 0)
		ret = gpulock_directory_list(dir, add_file, &scan);
	gpulock_table_free(&scan.table);
	if (!ret)
		ret = gpulock_roster_complete(roster, dir, gpulock_settings_policy(dir));
	if (ret)
		gpulock_roster_free(roster);
	else
		link_entries(roster);
	return ret;
}

int gpulock_roster_read(const char *const *keys, size_t key_count, struct roster *roster)
{
	struct directory dir;
	int ret = gpulock_directory_open(&dir, false);

	*roster = (struct roster){ 0 };
	if (!ret || ret == -ENOENT)
		ret = gpulock_roster_read_in(&dir, keys, key_count, roster);
	gpulock_directory_close(&dir);
	return ret;
}

void gpulock_roster_free(struct roster *roster)
{
	free(roster->holders);
	free(roster->waiters);
	free(roster->keys_read);
	free(roster->ancestries);
	gpulock_queue_free(&roster->queue);
	*roster = (struct roster){ 0 };
}
