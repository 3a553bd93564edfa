// SPDX-License-Identifier: MIT
/* What a contender does in the lock directory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wait/contender.h"

static int by_key(const void *first, const void *second)
{
	const struct candidate *const *a = first, *const *b = second;

	return strcmp((*a)->claim->scope.key, (*b)->claim->scope.key);
}

int gpulock_act_take(struct contender *c, struct decision *decision)
{
	struct hold *hold = c->hold;
	int64_t now = gpulock_clock_wall();
	char cause[MESSAGE_SIZE];
	int ret = 0, dropped;

	/* In the order of their keys, so that two contenders collide on the first. */
	qsort(decision->candidates, decision->count, sizeof(struct candidate *), by_key);
	hold->record.since = now / SECOND;
	hold->record.ends_ms = c->terms->limit_ms ? now / MILLISECOND + c->terms->limit_ms : 0;
	hold->record.kill_after_ms = c->terms->kill_after_ms;
	for (size_t i = 0; !ret && i < decision->count; i++) {
		ret = gpulock_claim_take(decision->candidates[i]->claim, &hold->record, &c->watch);
		decision->candidates[i]->lost = ret;
	}
	if (!ret)
		return 0;
	snprintf(cause, sizeof(cause), "%s", gpulock_message());
	dropped = gpulock_claim_drop(hold->claims, hold->count);
	return dropped ? dropped : failure(-ret, "%s", cause);
}

int gpulock_act_join(struct contender *c)
{
	struct ticket_text text;

	text.record = c->hold->record;
	text.record.ends_ms = 0;
	text.ties = *gpulock_observe_ties(c);
	text.ties.known &= text.ties.parent_count < MAX_TIES;
	text.needed = (unsigned int)c->demand.needed;
	text.want_count = 0;
	for_each_candidate (candidate, &c->board) {
		struct want *want = &text.wants[text.want_count];

		*want = (struct want){ .depth = candidate->claim->scope.within.depth,
				       .weight = candidate->weight,
				       .scope = candidate->scope };
		memcpy(want->key, candidate->claim->scope.key, KEY_SIZE);
		text.want_count += !candidate->too_small;
	}
	/* A new seat is a new place, with other waiters ahead than those that were watched. */
	gpulock_watch_clear(&c->watch);
	return gpulock_queue_join(&c->ticket, &c->hold->dir, &text);
}

int gpulock_act_tick(struct contender *c)
{
	int64_t now = gpulock_clock_now();
	bool late;
	int ret;

	c->ticked = now >= c->next_tick;
	if (!c->ticked)
		return 0;
	/* After a suspend, or on a swamped machine, those ahead are as late as we are. */
	late = now > c->next_tick + TICK;
	if (late && !c->was_late)
		c->ticket.lenient_until = now + TICKET_LIFE;
	c->was_late = late;
	c->next_tick = now + TICK;
	ret = is_queued(c) ? gpulock_ticket_refresh(&c->ticket) : 0;
	return ret == -EAGAIN ? gpulock_act_join(c) : ret;
}
