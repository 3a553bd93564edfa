// SPDX-License-Identifier: MIT
/* Taking a place in the queue, and keeping it. */
#include <stdlib.h>
#include <string.h>

#include "store/settings.h"
#include "wait/steps.h"

/* Parents are read only for a request that has to wait, and only once. */
const struct ancestry *gpulock_own_ancestry(struct wait *wait)
{
	if (!wait->parents_read)
		wait->ancestry.parent_count = (unsigned int)gpulock_proc_ancestors(
			0, wait->ancestry.parents, MAX_ANCESTORS);
	wait->parents_read = true;
	return &wait->ancestry;
}

struct ticket *gpulock_own_ticket(const struct wait *wait, bool usable_only)
{
	struct ticket *ticket = malloc(sizeof(*ticket));

	if (!ticket)
		return NULL;
	ticket->record = *gpulock_hold_identify(wait->hold);
	ticket->record.since = wait->seat.row.since;
	ticket->record.began = wait->queued;
	ticket->record.until = gpulock_moment_now().uptime + TICKET_LIFE / MILLISECOND;
	ticket->record.ends_ms = ticket->record.yield = 0;
	ticket->ancestry.known = false;
	ticket->number = wait->seat.row.number;
	ticket->count = usable_only ? wait->facts.needed : wait->count;
	ticket->all = wait->request->count == GPULOCK_ALL;
	ticket->force = wait->request->force || usable_only;
	ticket->duration = wait->facts.duration;
	ticket->nice = wait->facts.nice;
	ticket->want_count = 0;
	for_each_candidate (candidate, &wait->facts) {
		struct wanted_key *want = &ticket->wants[ticket->want_count];

		*want = (struct wanted_key){ .depth = candidate->claim->scope.within.depth,
					     .weight = candidate->weight,
					     .scope_id = candidate->scope_id };
		memcpy(want->key, candidate->claim->scope.key, KEY_SIZE);
		ticket->want_count += usable_only ? is_usable(candidate) : !candidate->unfit;
	}
	return ticket;
}

int gpulock_join(struct wait *wait)
{
	struct ticket *ticket = gpulock_own_ticket(wait, false);
	int ret;

	if (!ticket)
		return failure_memory();
	ticket->ancestry = *gpulock_own_ancestry(wait);
	ticket->ancestry.known &= ticket->ancestry.parent_count < MAX_ANCESTORS;
	gpulock_watch_clear(&wait->watch);
	wait->kind = wait->seat.row.kind;
	ret = gpulock_seat_join(&wait->seat, ticket);
	free(ticket);
	return ret;
}

static bool is_overdue(struct wait *wait, int64_t now)
{
	struct policy policy;

	if (!wait->facts.for_devices || wait->facts.nice)
		return false;
	for_each_candidate (candidate, &wait->facts)
		if (candidate->watches && !wait->oldest_since)
			wait->oldest_since = now;
	if (!wait->oldest_since)
		return false;
	policy = gpulock_settings_policy(&wait->hold->dir);
	return gpulock_is_overdue(&policy, (now - wait->oldest_since) / MILLISECOND);
}

int gpulock_tick(struct wait *wait)
{
	int64_t now = gpulock_clock_now();
	bool late;
	int ret;

	wait->ticked = now >= wait->next_tick;
	if (!wait->ticked)
		return 0;
	/* After a suspend, or on a swamped machine, those ahead are as late as we are. */
	late = now > wait->next_tick + TICK;
	if (late && !wait->was_late)
		wait->seat.lenient_until = now + TICKET_LIFE;
	wait->was_late = late;
	wait->next_tick = now + TICK;
	for_each_candidate (candidate, &wait->facts)
		if (candidate->watches)
			gpulock_roster_visit(&wait->hold->dir, candidate->claim->scope.key);
	wait->seat.overdue = is_overdue(wait, now);
	ret = is_queued(&wait->seat) ? gpulock_seat_refresh(&wait->seat) : 0;
	if (ret == -EAGAIN)
		ret = gpulock_join(wait);
	return ret == -EAGAIN ? 0 : ret;
}
