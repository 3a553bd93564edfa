// SPDX-License-Identifier: MIT
#include "queue/lineup.h"

#include <stdlib.h>

#include "format/offsets.h"

/* Finds or adds a pool. Tickets list keys in one order, so the search starts at the last found. */
static int find_pool(struct lineup *lineup, uint64_t scope, size_t *index)
{
	for (size_t i = 0; i < lineup->pool_count; i++, ++*index) {
		*index %= lineup->pool_count;
		if (lineup->pools[*index].scope == scope)
			return 0;
	}
	*index = lineup->pool_count;
	return array_append(lineup->pools, lineup->pool_count, { .scope = scope });
}

/* Finds or adds the holder of one step of a path. *index is that of the step before. */
static int find_holder(struct lineup *lineup, const char *key, const struct path *path,
		       unsigned int depth, size_t *index)
{
	struct holder holder = { .parent = *index,
				 .inside = gpulock_scope_id_at(key, path, depth + 1),
				 .weight = path->steps[depth].weight };
	int ret;

	for (*index = 0; *index < lineup->holder_count; ++*index)
		if (lineup->holders[*index].inside == holder.inside)
			return 0;
	ret = find_pool(lineup, gpulock_scope_id_at(key, path, depth), &holder.pool);
	return ret ? ret : array_append(lineup->holders, lineup->holder_count, holder);
}

int gpulock_lineup_add_holder(struct lineup *lineup, const char *key, const struct record *record)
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
	lineup->partial |= !holder->pid;
	return 0;
}

int gpulock_lineup_add_waiter(struct lineup *lineup, const struct ticket_text *ticket,
			      uint32_t seat, bool stopped)
{
	const struct process *process = &ticket->record.process;
	struct waiter waiter = { .place = PLACE(ticket->number, seat),
				 .first_ask = lineup->ask_count,
				 .ask_count = (unsigned int)ticket->want_count,
				 .needed = ticket->needed,
				 .identity = lineup->identity_count,
				 .stopped = stopped };
	int ret = array_append(lineup->identities, lineup->identity_count,
			       { process->pid, process->pid_ns, ticket->ties });
	size_t pool = 0;

	for (size_t i = 0; !ret && i < ticket->want_count; i++) {
		lineup->partial |= !ticket->wants[i].scope;
		ret = find_pool(lineup, ticket->wants[i].scope, &pool);
		if (!ret)
			ret = array_append(lineup->asks, lineup->ask_count,
					   { (uint32_t)pool, ticket->wants[i].weight });
	}
	return ret ? ret : array_append(lineup->waiters, lineup->waiter_count, waiter);
}

static int by_place(const void *first, const void *second)
{
	const struct waiter *a = first, *b = second;

	return (a->place > b->place) - (a->place < b->place);
}

void gpulock_lineup_sort(struct lineup *lineup)
{
	if (lineup->waiter_count)
		qsort(lineup->waiters, lineup->waiter_count, sizeof(struct waiter), by_place);
}

void gpulock_lineup_free(struct lineup *lineup)
{
	free(lineup->pools);
	free(lineup->holders);
	free(lineup->waiters);
	free(lineup->asks);
	free(lineup->identities);
	*lineup = (struct lineup){ 0 };
}
