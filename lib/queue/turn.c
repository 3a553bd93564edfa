// SPDX-License-Identifier: MIT
/*
 * Who came just before. Reading the table and one ticket for each kind of request is enough to
 * tell, so this costs little more in a long queue than in a short one.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "lock/disabled.h"
#include "queue/seat.h"

/* After passing so many stopped or dead waiters, a request checks its timeout before each. */
#define PASSED_REGARDLESS 64

static bool contains(struct candidate_set set, size_t index)
{
	return set.bits[index / 64] >> index % 64 & 1;
}

static void add_to(struct candidate_set *set, size_t index)
{
	set->bits[index / 64] |= UINT64_C(1) << index % 64;
}

static bool overlap(struct candidate_set a, struct candidate_set b)
{
	return (a.bits[0] & b.bits[0]) || (a.bits[1] & b.bits[1]);
}

static struct known_kind own_kind(const struct seat *seat)
{
	struct known_kind own = { .kind = seat->row.kind };

	for (size_t i = 0, want = 0; i < seat->facts->candidate_count; i++) {
		own.wants[i] = (uint8_t)want;
		want += !seat->facts->candidates[i].unfit;
		if (!seat->facts->candidates[i].unfit)
			add_to(&own.listed, i);
		if (is_usable(&seat->facts->candidates[i]))
			add_to(&own.usable, i);
	}
	return own;
}

static void compare_wants(const struct seat *seat, const struct ticket *ticket,
			  struct known_kind *known)
{
	bool disabled[MAX_KEYS], usable[MAX_KEYS], waits;

	for (size_t i = 0; i < ticket->want_count; i++)
		disabled[i] = is_disabled_at(seat->table.file.dir, ticket->wants[i].key,
					     ticket->wants[i].depth);
	waits = gpulock_needed(ticket->count, ticket->all, ticket->force, ticket->want_count,
			       disabled, usable);
	for (size_t own = 0; own < seat->facts->candidate_count; own++) {
		for (size_t i = 0; i < ticket->want_count; i++) {
			if (ticket->wants[i].scope_id != seat->facts->candidates[own].scope_id)
				continue;
			add_to(&known->listed, own);
			known->wants[own] = (uint8_t)i;
			if (waits && usable[i])
				add_to(&known->usable, own);
		}
	}
}

/* If the seat is taken after all, as by a waiter that is just joining, the row stays. */
static void drop_row(struct table *table, uint32_t index)
{
	gpulock_ticket_clear_seat(table->file.dir, index, table);
}

static uint32_t kind_of(const struct ticket *ticket)
{
	uint32_t kind = kind_start(ticket->count, ticket->all, ticket->force);

	for (size_t i = 0; i < ticket->want_count; i++)
		kind = kind_with(kind, ticket->wants[i].scope_id, ticket->wants[i].weight);
	return kind;
}

int gpulock_seat_read_kind(struct seat *seat, const struct row *row, uint32_t index,
			   struct ticket **ticket)
{
	int state = gpulock_ticket_read(seat->table.file.dir, index, ticket);

	if (state < 0 ||
	    (*ticket && (*ticket)->number == row->number && kind_of(*ticket) == row->kind))
		return state;
	free(*ticket);
	*ticket = NULL;
	drop_row(&seat->table, index);
	return TICKET_MISSING;
}

int gpulock_seat_verify(struct seat *seat, int64_t place)
{
	int state = gpulock_ticket_state(seat->table.file.dir, place);
	struct row row;

	if (state == TICKET_MISSING && gpulock_table_find(&seat->table, place, &row))
		drop_row(&seat->table, SEAT_OF(place));
	return state < 0 ? state : defers_to(seat, state);
}

/* Most requests are for any so many cards, and this saves reading a ticket for each number. */
unsigned int gpulock_seat_count_in(struct seat *seat, uint32_t kind)
{
	if (seat->all_enabled && !seat->similar_count) {
		for_each_candidate (candidate, seat->facts)
			seat->similar_count += !candidate->unfit;
		for (unsigned int i = 0; i < seat->similar_count; i++)
			seat->similar[i] = kind_start(i + 1, false, false);
		for_each_candidate (candidate, seat->facts)
			for (size_t i = 0; !candidate->unfit && i < seat->similar_count; i++)
				seat->similar[i] = kind_with(seat->similar[i], candidate->scope_id,
							     candidate->weight);
	}
	for (unsigned int i = 0; i < seat->similar_count; i++)
		if (seat->similar[i] == kind)
			return i + 1;
	return 0;
}

static int learn_kind(struct seat *seat, const struct row *row)
{
	struct known_kind known = { .kind = row->kind };
	struct ticket *ticket;
	int ret;

	if (row->kind == seat->row.kind || gpulock_seat_count_in(seat, row->kind)) {
		known = own_kind(seat);
		known.kind = row->kind;
	} else {
		ret = gpulock_seat_read_kind(seat, row, seat->table.seat, &ticket);
		if (!ticket)
			return ret;
		compare_wants(seat, ticket, &known);
		free(ticket);
	}
	return array_append(seat->kinds, seat->kind_count, known);
}

/* What the row that the scan has reached wants. Nothing if it is junk, or after an error. */
static const struct known_kind *wants_of(struct seat *seat, const struct row *row)
{
	static const struct known_kind nothing;
	size_t at = 0;

	while (at < seat->kind_count && seat->kinds[at].kind != row->kind)
		at++;
	if (at == seat->kind_count)
		seat->table.error = learn_kind(seat, row);
	return at < seat->kind_count ? &seat->kinds[at] : &nothing;
}

/*
 * What that row can use and does not cede to us. Between two like requests that the same outsiders
 * block, the later stays behind, so that only one of them has to watch the driver.
 */
static struct candidate_set kept_by(struct seat *seat, const struct row *row)
{
	const struct known_kind *known = wants_of(seat, row);
	bool alike = row->kind == seat->row.kind && row->flags & seat->row.flags & ROW_USUAL;
	unsigned int cedes = row->cedes & ~(alike ? seat->row.cedes : 0U);
	struct candidate_set kept = known->usable;

	/* Plain sharers take nothing from each other, so they ask the driver side by side. */
	if (row->kind == seat->row.kind && row->flags & ROW_LOOKING && seat->weightless)
		return (struct candidate_set){ 0 };
	if (cedes && gpulock_clock_now() < seat->defers_until)
		return kept;
	for (size_t i = 0; cedes && i < seat->facts->candidate_count; i++)
		if (cedes & cede_bit(known->wants[i]))
			kept.bits[i / 64] &= ~(UINT64_C(1) << i % 64);
	return kept;
}

/* The next row of a rival, and its place. NULL at the end, or after an error. */
static const struct row *next_rival(struct seat *seat, int64_t *place)
{
	const struct row *row = NULL;

	while (!seat->table.error && (row = gpulock_table_next(&seat->table))) {
		*place = PLACE(row->number, seat->table.seat);
		if (is_rival(seat, row))
			return row;
	}
	return NULL;
}

static int64_t order_of(const struct row *row, int64_t place)
{
	return gpulock_arrival_order(row->flags & ROW_NICE, place);
}

struct neighbour {
	int64_t place, order;
	struct candidate_set usable;
	uint16_t cedes; /* if it is of our kind */
};

/*
 * Finds the last row before `below` that can use any of `wanted`: 1, 0 or an error. On the way it
 * notes what else the rows tell.
 */
static int find_nearest(struct seat *seat, int64_t below, struct candidate_set wanted,
			struct neighbour *nearest)
{
	bool unsure = gpulock_clock_now() < seat->unsure_until;
	const struct row *row;
	int64_t place;

	*nearest = (struct neighbour){ .order = -1 };
	gpulock_table_scan(&seat->table, O_RDWR);
	while ((row = next_rival(seat, &place))) {
		int64_t order = order_of(row, place);

		seat->facts->rivals = true;
		seat->facts->passers |=
			row->flags & ROW_PASSES || (row->duration && !(row->flags & ROW_NICE));
		if (unsure && gpulock_has_overtaken(&seat->row, place_of(seat), row, place))
			seat->has_overtaken |= overlap(wants_of(seat, row)->listed, wanted);
		/* Later arrivals tend to have higher seats, so few rows get past this. */
		if (order > nearest->order && order < below && overlap(kept_by(seat, row), wanted))
			*nearest =
				(struct neighbour){ place, order, kept_by(seat, row),
						    row->kind == seat->row.kind ? row->cedes : 0 };
	}
	return seat->table.error ? seat->table.error : nearest->order >= 0;
}

static void watch_waiter(const struct seat *seat, int64_t place, struct watch *watch)
{
	struct file bell;
	struct row row;

	gpulock_file_init(&bell, seat->table.file.dir, FILE_SEAT_BELL, NULL, SEAT_OF(place));
	gpulock_watch_bell(watch, &bell);
	/* If it left before we opened the bell, a later waiter may have its seat and bell now. */
	watch->blind |= !gpulock_table_find(&seat->table, place, &row);
}

static int find_ahead(struct seat *seat, int64_t deadline, struct watch *watch)
{
	struct known_kind own = own_kind(seat);
	struct candidate_set open = own.usable; /* those with nobody ahead so far */
	int64_t below = order_of(&seat->row, place_of(seat));
	struct neighbour nearest;
	int passed = 0, ret = 0;

	while (overlap(open, open) && (ret = find_nearest(seat, below, open, &nearest)) > 0) {
		below = nearest.order;
		if (passed++ < PASSED_REGARDLESS || gpulock_clock_now() < deadline)
			ret = gpulock_seat_verify(seat, nearest.place);
		if (ret < 0)
			break;
		if (!ret)
			continue;
		watch_waiter(seat, nearest.place, watch);
		for (size_t i = 0; i < seat->facts->candidate_count; i++) {
			if (!contains(open, i) || !contains(nearest.usable, i))
				continue;
			seat->facts->candidates[i].ahead = nearest.place;
			seat->facts->candidates[i].follows = nearest.cedes & cede_bit(own.wants[i]);
		}
		for (size_t i = 0; i < COUNT_OF(open.bits); i++)
			open.bits[i] &= ~nearest.usable.bits[i];
	}
	return MIN(ret, 0);
}

int gpulock_seat_find_turn(struct seat *seat, int64_t deadline, struct watch *watch)
{
	struct facts *facts = seat->facts;
	int ret;

	facts->rivals = facts->passers = seat->has_overtaken = false;
	for_each_candidate (candidate, facts) {
		candidate->ahead = NOBODY;
		candidate->follows = false;
	}
	ret = find_ahead(seat, deadline, watch);
	for_each_candidate (candidate, facts) {
		candidate->known |= FACT_TURN;
		candidate->watches = is_usable(candidate) && candidate->ahead == NOBODY;
	}
	return ret;
}

int gpulock_seat_next_number(struct seat *seat, uint32_t *number)
{
	struct candidate_set own = own_kind(seat).listed;
	const struct row *row;
	int64_t place;

	*number = 0;
	gpulock_table_scan(&seat->table, O_RDWR);
	while ((row = next_rival(seat, &place)))
		if (row->number >= *number && overlap(wants_of(seat, row)->listed, own))
			*number = row->number + 1;
	return seat->table.error;
}

int gpulock_seat_count_ahead(struct seat *seat, const struct candidate *candidate)
{
	size_t index = (size_t)(candidate - seat->facts->candidates);
	int64_t own = order_of(&seat->row, place_of(seat)), place;
	const struct row *row;
	int count = 0;

	gpulock_table_scan(&seat->table, O_RDWR);
	while ((row = next_rival(seat, &place)))
		count += order_of(row, place) < own && contains(kept_by(seat, row), index);
	return count;
}
