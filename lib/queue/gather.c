// SPDX-License-Identifier: MIT
/* The whole queue, for the policy, at the cost of one ticket for each kind of request in it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "queue/build.h"
#include "queue/seat.h"

#define MOST_LEADERS 256
#define ABRIDGED_TRIES 3

struct gathering {
	struct seat *seat;
	const struct ticket *self;
	struct queue *queue;
	struct kind {
		uint32_t kind;
		uint16_t cedes; /* ranking reorders the wants by this */
		struct waiter waiter;
	} * kinds;
	size_t kind_count;
	struct waiter similar; /* has our wants, for all who differ from us only in number */
	bool abridged; /* it leaves out those who can change no decision */
	struct leader {
		struct row row;
		uint32_t index;
	} * leaders;
	size_t leader_count;
};

/* Gives what a row asks for: 1, 0 if it has no ticket, or an error. */
static int find_wants(struct gathering *g, const struct row *row, uint32_t index,
		      struct waiter *waiter)
{
	unsigned int count = row->cedes ? 0 : gpulock_seat_count_in(g->seat, row->kind);
	struct ticket *ticket;
	int ret;

	if (count) {
		ret = g->similar.listed
			      ? 0
			      : gpulock_queue_add_wants(g->queue, g->self, 0, &g->similar);
		*waiter = g->similar;
		waiter->count = count;
		waiter->all = false;
		return ret ? ret : 1;
	}
	for (size_t at = g->kind_count; at--;) {
		if (g->kinds[at].kind == row->kind && g->kinds[at].cedes == row->cedes) {
			*waiter = g->kinds[at].waiter;
			return 1;
		}
	}
	ret = gpulock_seat_read_kind(g->seat, row, index, &ticket);
	if (!ticket)
		return ret;
	ret = gpulock_queue_add_wants(g->queue, ticket, 0, waiter);
	free(ticket);
	if (!ret)
		ret = array_append(g->kinds, g->kind_count, { row->kind, row->cedes, *waiter });
	return ret ? ret : 1;
}

static int add_row(struct gathering *g, const struct row *row, uint32_t index)
{
	struct waiter waiter;
	int ret = find_wants(g, row, index, &waiter);

	if (ret <= 0)
		return !ret && g->abridged ? -EAGAIN : ret;
	waiter.place = PLACE(row->number, index);
	/* Of a row's times, a plan uses only when it came to the front. */
	gpulock_queue_apply_row(
		&waiter, row,
		row->front ? gpulock_ticket_clock_jump(g->seat->table.file.dir, index) : 0);
	return gpulock_queue_add_waiter(g->queue, &waiter);
}

static bool are_alike(const struct row *a, const struct row *b)
{
	return a->kind == b->kind && a->uid == b->uid && a->duration == b->duration &&
	       a->cedes == b->cedes &&
	       !((a->flags ^ b->flags) & (ROW_NICE | ROW_PASSES | ROW_OBSTACLES));
}

/*
 * Under the fair policy, nothing is kept for a waiter that has not come to the front, and of one
 * user's like requests the earliest goes first. So the rest of a sweep need not be sorted. True if
 * the row is now stood for by a leader, which may be itself.
 */
static bool follow_leader(struct gathering *g, const struct row *row, uint32_t index)
{
	size_t at = g->leader_count;

	if (!g->abridged || row->front)
		return false;
	while (at && !are_alike(&g->leaders[at - 1].row, row))
		at--;
	if (!at)
		return g->leader_count < MOST_LEADERS &&
		       !array_append(g->leaders, g->leader_count, { *row, index });
	if (row->number <= g->leaders[at - 1].row.number)
		g->leaders[at - 1] = (struct leader){ *row, index };
	return true;
}

static int add_self(struct gathering *g, const struct ticket *self)
{
	const struct seat *seat = g->seat;
	struct row stored;
	bool is_stored =
		is_queued(seat) && gpulock_table_find(&seat->table, place_of(seat), &stored);
	struct waiter waiter;
	int ret = gpulock_queue_add_wants(g->queue, self, 0, &waiter);

	waiter.place = place_of(seat);
	gpulock_queue_apply_row(&waiter, is_stored ? &stored : &seat->row,
				gpulock_moment_jump(self->record.began, gpulock_moment_now()));
	waiter.held_up = false;
	waiter.cedes = 0;
	waiter.passes = seat->facts->filler;
	return ret ? ret : gpulock_queue_add_waiter(g->queue, &waiter);
}

static int add_waiters(struct gathering *g)
{
	struct table *table = &g->seat->table;
	const struct row *row;
	int ret;

	gpulock_table_scan(table, O_RDWR);
	ret = g->self ? add_self(g, g->self) : 0;
	while (!ret && (row = gpulock_table_next(table)))
		if (is_rival(g->seat, row) && !follow_leader(g, row, table->seat))
			ret = add_row(g, row, table->seat);
	if (!ret)
		ret = table->error;
	for (size_t i = 0; !ret && i < g->leader_count; i++)
		ret = add_row(g, &g->leaders[i].row, g->leaders[i].index);
	return ret;
}

/* 1 if it counts, 0 if it turns out not to, or an error. */
static int verify(struct seat *seat, const struct waiter *waiter)
{
	if (waiter->place == seat->overlooked)
		return 0;
	return waiter->place == place_of(seat) ? 1 : gpulock_seat_verify(seat, waiter->place);
}

/* Checks the waiters that the plan depends on and, if any is dead or stopped, all the others. */
static int verify_plan(struct seat *seat, struct queue *queue, bool abridged)
{
	const struct waiter *last[3] = { NULL }; /* the same ones matter for many scopes in a row */
	int ret = 1;

	gpulock_plan(queue, NULL);
	for (size_t i = 0; ret > 0 && i < queue->scope_count; i++) {
		const struct scope_notes *notes = &queue->scopes[i].notes;
		const struct waiter *principals[] = { notes->starter, notes->blocked,
						      notes->kept_for };

		for (size_t j = 0; ret > 0 && j < COUNT_OF(principals); j++)
			if (principals[j] && principals[j] != last[j])
				ret = verify(seat, last[j] = principals[j]);
	}
	if (ret)
		return MIN(ret, 0);
	if (abridged)
		return -EAGAIN;
	for (size_t i = 0; ret >= 0 && i < queue->waiter_count; i++) {
		ret = verify(seat, &queue->waiters[i]);
		queue->waiters[i].stopped = !ret;
	}
	ret = ret < 0 ? ret : gpulock_queue_order(queue);
	if (!ret)
		gpulock_plan(queue, NULL);
	return ret;
}

/* A waiter takes its keys before it gives up its ticket, and must not count for both. */
static bool has_started(const struct roster *roster, const struct record *waiter)
{
	for (size_t i = 0; i < roster->holder_count; i++) {
		const struct record *record = &roster->holders[i].record;

		/* Only for a moment: it may have made two requests in one millisecond. */
		if (record->keeper == waiter->keeper &&
		    roster->queue.now - record->began.date < TICK / MILLISECOND &&
		    record->began.uptime - record->waited_ms == waiter->began.uptime)
			return true;
	}
	return false;
}

/* The first starter with an unread ticket, among those that decide which filler leaves. */
static struct waiter *next_to_read(const struct queue *queue, int64_t unqueued)
{
	const struct waiter *last = NULL;

	for_each_holder (holder, queue)
		if (holder->yields_to && (!last || holder->yields_to > last))
			last = holder->yields_to;
	for (struct waiter *waiter = queue->waiters; last && waiter <= last; waiter++)
		if (is_starter(waiter) && !waiter->ancestry && waiter->place != unqueued)
			return waiter;
	return NULL;
}

/* No job is ended on the word of a row: its waiter may be gone, or be part of that job. */
static int verify_clearing(struct seat *seat, struct roster *roster)
{
	struct queue *queue = &roster->queue;
	struct waiter *waiter;

	while ((waiter = next_to_read(queue, is_queued(seat) ? NOBODY : place_of(seat)))) {
		struct ticket *ticket;
		int state;

		if (!roster->ancestries)
			roster->ancestries = calloc(queue->waiter_count, sizeof(struct ancestry));
		if (!roster->ancestries)
			return failure_memory();
		state = gpulock_ticket_read(seat->table.file.dir, SEAT_OF(waiter->place), &ticket);
		if (state < 0)
			return state;
		waiter->ancestry = &roster->ancestries[waiter - queue->waiters];
		if (ticket)
			roster->ancestries[waiter - queue->waiters] = ticket->ancestry;
		waiter->stopped = waiter->place != place_of(seat) &&
				  (!ticket || ticket->number != NUMBER_OF(waiter->place) ||
				   !defers_to(seat, state) || has_started(roster, &ticket->record));
		free(ticket);
		gpulock_plan(queue, NULL);
	}
	return 0;
}

/* -EAGAIN if it is abridged, and a leader turns out not to count. */
static int gather(struct seat *seat, const struct ticket *self, const char *const *other_keys,
		  size_t other_count, bool abridged, struct roster *roster)
{
	const struct directory *dir = seat->table.file.dir;
	struct gathering g = {
		.seat = seat, .self = self, .queue = &roster->queue, .abridged = abridged
	};
	int ret = add_waiters(&g);

	free(g.kinds);
	free(g.leaders);
	roster->brief = true;
	/* A job that was just killed has to count before its user's next is ranked. */
	roster->settles = seat->facts->policy.fair;
	for (size_t i = 0; !ret && i < other_count; i++)
		ret = gpulock_roster_add_holders(roster, dir, other_keys[i]);
	if (!ret)
		ret = gpulock_roster_complete(roster, dir, seat->facts->policy);
	if (!ret)
		ret = verify_plan(seat, g.queue, abridged);
	return ret ? ret : verify_clearing(seat, roster);
}

int gpulock_seat_gather(struct seat *seat, const struct ticket *self, const char *const *other_keys,
			size_t other_count, bool whole, struct roster *roster)
{
	bool abridged = !whole && seat->facts->policy.fair && seat->table.taken_count > SHORT_QUEUE;

	/* In a queue that moves, a leader has often just left. Its row is gone the next time. */
	for (int i = 0; abridged && i < ABRIDGED_TRIES; i++) {
		int ret = gather(seat, self, other_keys, other_count, true, roster);

		if (ret != -EAGAIN)
			return ret;
		gpulock_roster_free(roster);
	}
	return gather(seat, self, other_keys, other_count, false, roster);
}
