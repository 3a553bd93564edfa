// SPDX-License-Identifier: MIT
#include "queue/lineup.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "format/offsets.h"

/* Finds or adds a pool. Tickets list keys in one order, so the search starts at the last found. */
static int find_pool(struct lineup *lineup, const char *key, unsigned int depth, uint64_t scope,
		     size_t *index)
{
	struct pool pool;

	for (size_t i = 0; i < lineup->pool_count; i++, ++*index) {
		*index %= lineup->pool_count;
		if (lineup->pools[*index].scope == scope)
			return 0;
	}
	*index = lineup->pool_count;
	pool = (struct pool){ .scope = scope, .is_device = !depth && key[0] != KEY_NAMED };
	memcpy(pool.key, key, strlen(key) + 1);
	return array_append(lineup->pools, lineup->pool_count, pool);
}

/* Finds or adds the holder of one step of a path. *index is that of the step before. */
static int find_holder(struct lineup *lineup, const char *key, const struct path *path,
		       unsigned int depth, size_t *index)
{
	struct holder holder = { .parent = *index,
				 .inside = gpulock_scope_id_at(key, path, depth + 1),
				 .weight = path->steps[depth].weight,
				 .uid = UID_UNKNOWN };
	int ret;

	for (*index = 0; *index < lineup->holder_count; ++*index)
		if (lineup->holders[*index].inside == holder.inside)
			return 0;
	ret = find_pool(lineup, key, depth, gpulock_scope_id_at(key, path, depth), &holder.pool);
	return ret ? ret : array_append(lineup->holders, lineup->holder_count, holder);
}

int gpulock_lineup_add_holder(struct lineup *lineup, const char *key, const struct record *record,
			      bool lingering)
{
	size_t index = NO_INDEX;
	struct holder *holder;

	for (unsigned int depth = 0; depth < record->path.depth; depth++) {
		int ret = find_holder(lineup, key, &record->path, depth, &index);

		if (ret)
			return ret;
	}
	holder = &lineup->holders[index];
	holder->pid = record->process.pid;
	holder->keeper = record->keeper;
	holder->pid_ns = record->process.pid_ns;
	holder->uid = record->uid;
	holder->since = record->since * 1000;
	holder->gone = record->ends_ms && !lingering ? record->ends_ms + record->kill_after_ms : 0;
	lineup->partial |= !holder->pid;
	return 0;
}

int gpulock_lineup_add_asks(struct lineup *lineup, const struct ticket_text *ticket, uint32_t seat,
			    struct waiter *waiter)
{
	size_t pool = 0;
	int ret = 0;

	*waiter = (struct waiter){ .place = PLACE(ticket->number, seat),
				   .first_ask = lineup->ask_count,
				   .listed = (unsigned int)ticket->want_count,
				   .asked = ticket->needed,
				   .all = ticket->all,
				   .force = ticket->force,
				   .uid = ticket->record.uid,
				   .since = ticket->record.since * 1000,
				   .span = MAX(ticket->span, 0),
				   .nice = ticket->nice,
				   .by_marks = ticket->span < 0 };
	for (size_t i = 0; !ret && i < ticket->want_count; i++) {
		const struct want *want = &ticket->wants[i];

		lineup->partial |= !want->scope;
		ret = find_pool(lineup, want->key, want->depth, want->scope, &pool);
		if (!ret)
			ret = array_append(lineup->asks, lineup->ask_count,
					   { (uint32_t)pool, want->weight });
	}
	return ret;
}

void gpulock_lineup_apply_row(struct waiter *waiter, const struct row *row)
{
	waiter->uid = row->uid;
	waiter->since = row->since * INT64_C(1000);
	waiter->span = row->span * (int64_t)ROW_TIME_MS;
	waiter->front_since =
		row->front ? waiter->since + (row->front - 1) * (int64_t)ROW_TIME_MS : 0;
	waiter->nice = row->flags & ROW_NICE;
	waiter->held_up = row->flags & ROW_HELD_UP;
	waiter->looking = row->flags & ROW_LOOKING;
}

int gpulock_lineup_add_waiter(struct lineup *lineup, const struct waiter *waiter)
{
	size_t at = lineup->usage_count;
	int ret = array_append(lineup->waiters, lineup->waiter_count, *waiter);

	while (at && lineup->usages[at - 1].uid != waiter->uid)
		at--;
	return ret || at
		       ? ret
		       : array_append(lineup->usages, lineup->usage_count, { .uid = waiter->uid });
}

int gpulock_lineup_order(struct lineup *lineup)
{
	size_t tenancies = lineup->holder_count + 1;

	for (size_t i = 0; i < lineup->waiter_count; i++)
		tenancies += lineup->waiters[i].all ? lineup->waiters[i].listed
						    : lineup->waiters[i].asked;
	free(lineup->room);
	lineup->room = malloc(tenancies * sizeof(struct tenancy));
	if (!lineup->room)
		return failure_memory();
	gpulock_rank(lineup);
	if (lineup->waiter_count)
		qsort(lineup->waiters, lineup->waiter_count, sizeof(struct waiter),
		      gpulock_compare_waiters);
	return 0;
}

struct waiter *gpulock_lineup_find_waiter(const struct lineup *lineup, int64_t place)
{
	for (size_t i = 0; i < lineup->waiter_count; i++)
		if (lineup->waiters[i].place == place)
			return &lineup->waiters[i];
	return NULL;
}

const struct pool *gpulock_lineup_find_pool(const struct lineup *lineup, uint64_t scope)
{
	for (size_t i = 0; i < lineup->pool_count; i++)
		if (lineup->pools[i].scope == scope)
			return &lineup->pools[i];
	return NULL;
}

void gpulock_lineup_free(struct lineup *lineup)
{
	free(lineup->pools);
	free(lineup->holders);
	free(lineup->waiters);
	free(lineup->asks);
	free(lineup->identities);
	free(lineup->usages);
	free(lineup->room);
	*lineup = (struct lineup){ 0 };
}
