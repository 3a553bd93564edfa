// SPDX-License-Identifier: MIT
/* What the keeper of filler reads in the queue, and writes in its record. */
#include <fcntl.h>

#include "lock/slot.h"
#include "lock/turns.h"
#include "private.h"
#include "queue/seat.h"

/*
 * Under `fair`, waiters that see different histories can each wait for the other. As they do, the
 * keeper looks past one that could start and does not.
 */
static struct {
	int64_t place, since;
} starter = { NOBODY, 0 };

static void note_starter(const struct queue *queue)
{
	int64_t place = NOBODY;

	for (size_t i = queue->waiter_count; queue->policy.fair && i--;)
		if (queue->waiters[i].goes && !queue->waiters[i].looking)
			place = queue->waiters[i].place;
	if (place != starter.place)
		starter.since = gpulock_clock_now();
	starter.place = place;
}

static bool has_ordinary_waiter(struct seat *seat)
{
	const struct row *row;

	gpulock_table_scan(&seat->table, O_RDWR);
	while ((row = gpulock_table_next(&seat->table)))
		if (is_rival(seat, row) && !(row->flags & ROW_NICE))
			return true;
	return false;
}

static enum demand demand_in(struct queue *queue, const struct hold *hold)
{
	const struct holder *chosen;

	for_each_holder (holder, queue)
		if (holder->yields_to && gpulock_hold_encloses(hold, holder->inside))
			return holder->yields_to->looking ? DEMAND_NONE : DEMAND_NOW;
	for (size_t i = 0; i < queue->scope_count; i++)
		queue->scopes[i].wanted_elsewhere =
			gpulock_turn_is_elsewhere(&hold->dir, queue->scopes[i].id, NEVER) > 0;
	chosen = gpulock_yielder_for_unseen(queue);
	return chosen && gpulock_hold_encloses(hold, chosen->inside) ? DEMAND_UNSEEN
								     : DEMAND_ON_OTHERS;
}

enum demand private_filler_demand(const struct gpulock_lock *lock)
{
	size_t count = lock->name[0] ? 0 : lock->inventory.count;
	struct hold *hold = lock->hold;
	enum demand demand = DEMAND_NONE;
	const char *keys[MAX_DEVICES];
	struct roster roster = { 0 };
	struct facts facts = { 0 };
	struct seat onlooker;

	for (size_t i = 0; i < count; i++)
		keys[i] = lock->inventory.devices[i].id;
	gpulock_seat_init(&onlooker, &facts, &hold->dir,
			  lock->name[0] ? hold->claims->scope.key : NULL, &hold->record);
	if (has_ordinary_waiter(&onlooker) || private_lock_is_wanted_elsewhere(lock)) {
		facts.policy = gpulock_settings_policy(&hold->dir);
		if (gpulock_clock_now() - starter.since >= TICKET_LIFE)
			onlooker.overlooked = starter.place;
		if (!gpulock_seat_gather(&onlooker, NULL, keys, count, true, &roster))
			demand = demand_in(&roster.queue, hold);
	}
	note_starter(&roster.queue);
	gpulock_roster_free(&roster);
	gpulock_seat_free(&onlooker);
	return demand;
}

void private_filler_witness(struct gpulock_lock *lock)
{
	struct hold *hold = lock->hold;
	char line[YIELD_SIZE];

	hold->record.yield = gpulock_moment_now().uptime + TICKET_LIFE / MILLISECOND;
	gpulock_record_format_yield(hold->record.yield, line);
	for_each_held (claim, hold)
		gpulock_slot_amend(&claim->file, claim->slot, YIELD_OFFSET, line, sizeof(line));
}

void private_filler_leave(struct gpulock_lock *lock)
{
	struct record *record = &lock->hold->record;
	int64_t now = record->began.date + gpulock_moment_now().uptime - record->began.uptime;

	if (record->ends_ms && record->ends_ms <= now)
		return;
	record->ends_ms = now;
	gpulock_hold_restamp(lock->hold);
}
