// SPDX-License-Identifier: MIT
#include "queue/build.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "format/offsets.h"

/* Finds or adds a scope. Tickets list keys in one order, so the search starts at the last found. */
static int find_scope(struct queue *queue, const char *key, unsigned int depth, uint64_t id,
		      size_t *index)
{
	struct scope_state scope;

	for (size_t i = 0; i < queue->scope_count; i++, ++*index) {
		*index %= queue->scope_count;
		if (queue->scopes[*index].id == id)
			return 0;
	}
	*index = queue->scope_count;
	scope = (struct scope_state){ .id = id,
				      .depth = depth,
				      .is_device = !depth && key[0] != KEY_NAMED };
	memcpy(scope.key, key, strlen(key) + 1);
	return array_append(queue->scopes, queue->scope_count, scope);
}

/* Finds or adds the holder of one step of a path. *index is that of the step before. */
static int find_holder(struct queue *queue, const char *key, const struct path *path,
		       unsigned int depth, size_t *index)
{
	struct holder holder = { .parent = *index,
				 .inside = gpulock_scope_id_at(key, path, depth + 1),
				 .weight = path->steps[depth].weight,
				 .uid = UID_UNKNOWN };
	int ret;

	for (*index = 0; *index < queue->holder_count; ++*index)
		if (queue->holders[*index].inside == holder.inside)
			return 0;
	ret = find_scope(queue, key, depth, gpulock_scope_id_at(key, path, depth), &holder.scope);
	return ret ? ret : array_append(queue->holders, queue->holder_count, holder);
}

int gpulock_queue_add_holder(struct queue *queue, const char *key, const struct record *record,
			     bool lingering)
{
	size_t index = NO_INDEX;
	struct holder *holder;

	for (unsigned int depth = 0; depth < record->path.depth; depth++) {
		int ret = find_holder(queue, key, &record->path, depth, &index);

		if (ret)
			return ret;
	}
	holder = &queue->holders[index];
	holder->pid = record->process.pid;
	holder->keeper = record->keeper;
	holder->pid_ns = record->process.pid_ns;
	holder->uid = record->uid;
	holder->since = record->began.date;
	holder->uncharged = gpulock_record_uncharged(record);
	holder->yields = !lingering && gpulock_record_yields(record);
	holder->grace = record->kill_after_ms;
	holder->ends = record->ends_ms;
	holder->gone = record->ends_ms && !lingering ? record->ends_ms + record->kill_after_ms : 0;
	queue->partial |= !holder->pid;
	return 0;
}

int gpulock_queue_add_wants(struct queue *queue, const struct ticket *ticket, uint32_t seat,
			    struct waiter *waiter)
{
	size_t scope = 0;
	int ret = 0;

	*waiter = (struct waiter){ .place = PLACE(ticket->number, seat),
				   .first_want = queue->want_count,
				   .listed = (unsigned int)ticket->want_count,
				   .count = ticket->count,
				   .all = ticket->all,
				   .force = ticket->force,
				   .uid = ticket->record.uid,
				   .since = ticket->record.began.date,
				   .duration = ticket->duration,
				   .nice = ticket->nice };
	for (size_t i = 0; !ret && i < ticket->want_count; i++) {
		const struct wanted_key *want = &ticket->wants[i];

		queue->partial |= !want->scope_id;
		ret = find_scope(queue, want->key, want->depth, want->scope_id, &scope);
		if (!ret)
			ret = array_append(queue->wants, queue->want_count,
					   { (uint32_t)scope, want->weight, cede_bit(i) });
	}
	return ret;
}

void gpulock_queue_apply_row(struct waiter *waiter, const struct row *row, int64_t jump)
{
	waiter->uid = row->uid;
	waiter->since = row->since * INT64_C(1000) + jump;
	waiter->duration = row->duration * (int64_t)ROW_TIME_MS;
	waiter->front_since =
		row->front ? waiter->since + (row->front - 1) * (int64_t)ROW_TIME_MS : 0;
	waiter->overdue = row->front == FRONT_OVERDUE;
	waiter->nice = row->flags & ROW_NICE;
	waiter->passes = row->flags & ROW_PASSES;
	waiter->held_up = row->flags & ROW_HELD_UP && !row->cedes;
	waiter->crowded = row->flags & ROW_CROWDED;
	waiter->cedes = row->cedes;
	waiter->looking = row->flags & ROW_LOOKING;
}

int gpulock_queue_add_waiter(struct queue *queue, const struct waiter *waiter)
{
	size_t at = queue->usage_count;
	int ret = array_append(queue->waiters, queue->waiter_count, *waiter);

	while (at && queue->usages[at - 1].uid != waiter->uid)
		at--;
	return ret || at ? ret
			 : array_append(queue->usages, queue->usage_count, { .uid = waiter->uid });
}

int gpulock_queue_order(struct queue *queue)
{
	size_t bookings = queue->holder_count + 1;

	for (size_t i = 0; i < queue->waiter_count; i++)
		bookings +=
			queue->waiters[i].all ? queue->waiters[i].listed : queue->waiters[i].count;
	free(queue->room);
	queue->room = malloc(bookings * sizeof(struct booking));
	if (!queue->room)
		return failure_memory();
	gpulock_rank(queue);
	if (queue->waiter_count)
		qsort(queue->waiters, queue->waiter_count, sizeof(struct waiter),
		      gpulock_compare_waiters);
	return 0;
}

struct waiter *gpulock_queue_find_waiter(const struct queue *queue, int64_t place)
{
	for (size_t i = 0; i < queue->waiter_count; i++)
		if (queue->waiters[i].place == place)
			return &queue->waiters[i];
	return NULL;
}

const struct scope_state *gpulock_queue_find_scope(const struct queue *queue, uint64_t id)
{
	for (size_t i = 0; i < queue->scope_count; i++)
		if (queue->scopes[i].id == id)
			return &queue->scopes[i];
	return NULL;
}

const struct want *gpulock_queue_find_want(const struct queue *queue, const struct waiter *waiter,
					   const char *key)
{
	for (size_t i = waiter->first_want; i < waiter->first_want + waiter->listed; i++)
		if (!strcmp(queue->scopes[queue->wants[i].scope].key, key))
			return &queue->wants[i];
	return NULL;
}

void gpulock_queue_free(struct queue *queue)
{
	free(queue->scopes);
	free(queue->holders);
	free(queue->waiters);
	free(queue->wants);
	free(queue->usages);
	free(queue->room);
	*queue = (struct queue){ 0 };
}
