// SPDX-License-Identifier: MIT
/* The whole queue, for the policy, at the cost of one ticket for each kind of request in it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "queue/build.h"
#include "queue/marked.h"
#include "queue/seat.h"

/* More than new waiters set, in case what looks like a queue is another program's lock. */
#define MOST_MARKS_PASSED 1024
#define MOST_LEADERS 64

struct gathering {
	struct position *position;
	struct queue *queue;
	struct sample {
		uint32_t kind;
		struct waiter waiter;
	} * samples;
	size_t sample_count;
	bool abridged; /* it leaves out those who can change no decision */
	struct leader {
		struct row row;
		uint32_t seat;
	} leaders[MOST_LEADERS];
	size_t leader_count;
};

static int add_row(struct gathering *g, const struct row *row, uint32_t seat)
{
	size_t at = g->sample_count;
	struct ticket text;
	struct waiter waiter;

	while (at && g->samples[at - 1].kind != row->kind)
		at--;
	if (at) {
		waiter = g->samples[at - 1].waiter;
	} else {
		int ret = gpulock_seat_read_kind(g->position, row, seat, &text);

		if (ret <= 0)
			return !ret && g->abridged ? -EAGAIN : ret;
		ret = gpulock_queue_add_wants(g->queue, &text, 0, &waiter);
		if (!ret)
			ret = array_append(g->samples, g->sample_count, { row->kind, waiter });
		if (ret)
			return ret;
	}
	waiter.place = PLACE(row->number, seat);
	gpulock_queue_apply_row(&waiter, row);
	return gpulock_queue_add_waiter(g->queue, &waiter);
}

static bool are_alike(const struct row *a, const struct row *b)
{
	return a->kind == b->kind && a->uid == b->uid && a->duration == b->duration &&
	       a->flags == b->flags;
}

/*
 * Under the fair policy, nothing is kept for a waiter that has not come to the front, and of one
 * user's like requests the earliest goes first. So the rest of a sweep need not be sorted. True if
 * the row is now stood for by a leader, which may be itself.
 */
static bool follow_leader(struct gathering *g, const struct row *row, uint32_t seat)
{
	size_t at = g->leader_count;

	if (!g->abridged || row->front)
		return false;
	while (at && !are_alike(&g->leaders[at - 1].row, row))
		at--;
	if (!at && g->leader_count == MOST_LEADERS)
		return false;
	if (!at)
		g->leaders[g->leader_count++] = (struct leader){ *row, seat };
	else if (row->number <= g->leaders[at - 1].row.number)
		g->leaders[at - 1] = (struct leader){ *row, seat };
	return true;
}

static int add_self(struct gathering *g, const struct ticket *self)
{
	const struct position *position = g->position;
	struct row stored;
	bool is_stored = is_queued(position) &&
			 gpulock_table_find(&position->table, place_of(position), &stored);
	struct waiter waiter;
	int ret = gpulock_queue_add_wants(g->queue, self, 0, &waiter);

	waiter.place = place_of(position);
	gpulock_queue_apply_row(&waiter, is_stored ? &stored : &position->row);
	waiter.held_up = false;
	waiter.by_marks = is_queued(position) && !position->has_row && !waiter.nice;
	return ret ? ret : gpulock_queue_add_waiter(g->queue, &waiter);
}

/* 1 if a waiter that counts is there, 0 if none is, or an error. */
static int add_marked(struct gathering *g, size_t scope, int64_t place)
{
	const struct scope_state *where = &g->queue->scopes[scope];
	struct ticket text;
	struct waiter waiter;
	bool fresh;
	int ret;

	if (gpulock_queue_find_waiter(g->queue, place))
		return 1;
	ret = gpulock_ticket_read(g->position->table.file.dir, SEAT_OF(place), &text, &fresh);
	if (ret <= 0 || text.number != NUMBER_OF(place) ||
	    !gpulock_ticket_defers(&g->position->ticket, fresh ? TICKET_FRESH : TICKET_SILENT))
		return MIN(ret, 0);
	/* Its ticket does not say within whom it waits, but its mark does. */
	for (struct wanted_key *want = text.wants; want < text.wants + text.want_count; want++)
		if (!want->scope_id && !strcmp(want->key, where->key))
			want->scope_id = where->id;
	ret = gpulock_queue_add_wants(g->queue, &text, SEAT_OF(place), &waiter);
	waiter.by_marks = true;
	if (!ret)
		ret = gpulock_queue_add_waiter(g->queue, &waiter);
	return ret ? ret : 1;
}

/* The first waiter that has marks but no row keeps the scope, so any behind it change nothing. */
static int add_first_marked(struct gathering *g, size_t scope)
{
	const struct table *table = &g->position->table;
	struct mark_queue queue = gpulock_mark_queue(table->file.dir, g->queue->scopes[scope].id);
	int64_t place = -1;
	struct row row;
	int ret = 0;

	for (int passed = 0; !ret && passed < MOST_MARKS_PASSED; passed++) {
		ret = gpulock_marked_first(queue, place + 1, &place);
		if (ret <= 0)
			break;
		ret = gpulock_table_find(table, place, &row) ? 0 : add_marked(g, scope, place);
	}
	return MIN(ret, 0);
}

static int add_waiters(struct gathering *g, const struct ticket *self)
{
	struct table_scan scan;
	const struct row *row;
	int ret;

	gpulock_table_scan(&g->position->table, O_RDWR, &scan);
	ret = add_self(g, self);
	while (!ret && (row = table_next(&scan)))
		if (is_rival(g->position, row, scan.seat) && !follow_leader(g, row, scan.seat))
			ret = add_row(g, row, scan.seat);
	if (!ret)
		ret = scan.error;
	for (size_t i = 0; !ret && i < g->leader_count; i++)
		ret = add_row(g, &g->leaders[i].row, g->leaders[i].seat);
	for (size_t scope = 0; !ret && scope < g->queue->scope_count; scope++)
		ret = add_first_marked(g, scope);
	return ret;
}

/* 1 if it counts, 0 if it turns out not to, or an error. */
static int verify(struct position *position, const struct waiter *waiter)
{
	return waiter->place == place_of(position) ? 1
						   : gpulock_seat_verify(position, waiter->place);
}

/* One that has died or stopped seldom comes alone, so the first has all the rest checked. */
static int verify_plan(struct position *position, struct queue *queue, bool abridged)
{
	const struct waiter *last = NULL;
	int ret = 1;

	gpulock_plan(queue, NULL);
	for (size_t i = 0; ret > 0 && i < queue->scope_count; i++) {
		const struct scope_notes *notes = &queue->scopes[i].notes;
		const struct waiter *principals[] = { notes->starter, notes->blocked,
						      notes->kept_for };

		for (size_t j = 0; ret > 0 && j < COUNT_OF(principals); j++)
			if (principals[j] && principals[j] != last)
				ret = verify(position, last = principals[j]);
	}
	if (ret)
		return MIN(ret, 0);
	if (abridged)
		return -EAGAIN;
	for (size_t i = 0; ret >= 0 && i < queue->waiter_count; i++) {
		ret = verify(position, &queue->waiters[i]);
		queue->waiters[i].stopped = !ret;
	}
	return ret < 0 ? ret : gpulock_queue_order(queue);
}

/* -EAGAIN if it is abridged, and a leader turns out not to count. */
static int gather(struct position *position, const struct ticket *self,
		  const char *const *other_keys, size_t other_count, bool abridged,
		  struct roster *roster)
{
	const struct directory *dir = position->table.file.dir;
	struct gathering g = { .position = position,
			       .queue = &roster->queue,
			       .abridged = abridged };
	int ret = add_waiters(&g, self);

	free(g.samples);
	roster->brief = true;
	for (size_t i = 0; !ret && i < g.queue->scope_count; i++) {
		char key[KEY_SIZE];

		ret = gpulock_roster_add_holders(roster, dir,
						 memcpy(key, g.queue->scopes[i].key, KEY_SIZE));
	}
	for (size_t i = 0; !ret && i < other_count; i++)
		ret = gpulock_roster_add_holders(roster, dir, other_keys[i]);
	if (!ret)
		ret = gpulock_roster_complete(roster, dir, position->facts->policy);
	return ret ? ret : verify_plan(position, g.queue, abridged);
}

int gpulock_seat_gather(struct position *position, const struct ticket *self,
			const char *const *other_keys, size_t other_count, bool whole,
			struct roster *roster)
{
	bool abridged =
		!whole && position->facts->policy.fair && position->table.taken_count > SHORT_QUEUE;
	int ret = gather(position, self, other_keys, other_count, abridged, roster);

	if (ret != -EAGAIN || !abridged)
		return ret;
	gpulock_roster_free(roster);
	return gather(position, self, other_keys, other_count, false, roster);
}
