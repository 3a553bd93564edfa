// SPDX-License-Identifier: MIT
/* Joining and leaving. */
#include "queue/seat.h"

#include <stdlib.h>
#include <string.h>

#include "queue/marked.h"

/*
 * The kernel keeps a directory's marks in one list, and walks it for every question. Only release
 * 1.0.0 needs waiters' marks, so once there are this many, newcomers set none.
 */
#define MOST_MARKS 128
/* Newcomers take the lowest seats, so the files of these stay until the queue has emptied. */
#define REUSED_SEATS 128

void gpulock_seat_init(struct position *position, struct facts *facts, const struct directory *dir)
{
	*position = (struct position){ .facts = facts, .ticket = NO_TICKET };
	gpulock_table_init(&position->table, dir);
}

void gpulock_seat_describe(struct position *position, const struct demand *demand, uint32_t kind,
			   const char *name, const struct record *record)
{
	struct row *row = &position->row;

	for_each_candidate (candidate, position->facts)
		if (!candidate->unfit)
			kind = kind_with(kind, candidate->scope_id, candidate->weight);
	position->aside = !demand->needed;
	position->kind_count = 0;
	if (!row->flags)
		*row = (struct row){ .flags = ROW_TAKEN | (demand->nice ? ROW_NICE : 0),
				     .family = name ? (uint32_t)gpulock_hash(name) | 1 : 0,
				     .uid = record->uid,
				     .since = (uint32_t)record->since,
				     .duration = (uint32_t)(demand->duration / ROW_TIME_MS) };
	row->kind = kind;
}

static struct mark_queue queue_of(const struct position *position,
				  const struct candidate *candidate)
{
	return gpulock_mark_queue(position->table.file.dir, candidate->scope_id);
}

static int draw_number(struct position *position)
{
	uint32_t *number = &position->ticket.number;
	int ret = gpulock_seat_next_number(position, number);

	for_each_candidate (candidate, position->facts)
		if (!ret && !candidate->unfit)
			ret = gpulock_marked_raise(queue_of(position, candidate), number);
	return !ret && *number >= MAX_NUMBER ? -EAGAIN : ret;
}

static void write_row(struct position *position)
{
	struct row stored;

	/* The last field is for others to set. */
	if (position->has_row &&
	    gpulock_table_read_row(&position->table, position->ticket.seat, &stored) &&
	    stored.number == position->row.number && stored.front)
		position->row.front = stored.front;
	position->has_row =
		gpulock_table_write_row(&position->table, position->ticket.seat, &position->row);
}

/* Release 1.0.0 waits for every mark, so one that lets others pass must have none. */
static bool has_marks_to_set(const struct position *position)
{
	return !position->aside && !(position->row.flags & ROW_NICE);
}

static int set_marks(struct position *position)
{
	int ret = 0;

	for_each_candidate (candidate, position->facts) {
		if (ret || candidate->unfit || !has_marks_to_set(position))
			continue;
		ret = gpulock_mark_waiter(queue_of(position, candidate), place_of(position));
		position->row.marks++;
	}
	return ret;
}

int gpulock_seat_mark(struct position *position)
{
	int ret;

	if (position->row.marks || !has_marks_to_set(position))
		return 0;
	ret = set_marks(position);
	write_row(position);
	return ret;
}

static bool has_room_for_marks(const struct table *table, size_t count)
{
	return table->marks + count <= MAX(MOST_MARKS, 2 * count);
}

static void leave(struct position *position, bool tidy)
{
	/* Should these fail, they count for nothing once the ticket is gone or silent. */
	if (position->row.marks)
		gpulock_mark_clear_waiter(position->table.file.dir);
	if (position->has_row)
		gpulock_table_clear_row(&position->table, position->ticket.seat);
	position->row.marks = 0;
	position->has_row = false;
	gpulock_ticket_leave(&position->ticket, tidy);
}

static int join_afresh(struct position *position, struct ticket *text)
{
	struct seat_files *ticket = &position->ticket;
	int ret;

	leave(position, true);
	ret = gpulock_ticket_seat(ticket, &position->table);
	if (!ret && ticket->number == MAX_NUMBER)
		ret = draw_number(position);
	text->number = position->row.number = ticket->number;
	if (!ret && has_room_for_marks(&position->table, text->want_count))
		ret = set_marks(position);
	if (!ret)
		write_row(position);
	if (!ret && !position->has_row)
		ret = gpulock_seat_mark(position);
	/* Last, because this is what lists it, and a waiter that is listed must have its place. */
	if (!ret)
		ret = gpulock_ticket_write(ticket, text);
	if (ret)
		gpulock_seat_quit(position);
	return is_out_of_space(ret) ? -EAGAIN : ret;
}

int gpulock_seat_join(struct position *position, struct ticket *text)
{
	struct seat_files old = position->ticket;
	uint32_t front = position->row.front;
	int ret;

	if (!position->has_row || position->table.taken_count == MAX_WAITERS ||
	    gpulock_file_recheck(&old.file))
		return join_afresh(position, text);
	/* Those behind wake when the old seat is given up, and must find us in the new one. */
	position->ticket.file.fd = position->ticket.bell.fd = -1;
	position->has_row = false;
	ret = join_afresh(position, text);
	gpulock_table_clear_row(&position->table, old.seat);
	gpulock_ticket_leave(&old, true);
	if (!ret)
		return 0;
	/* There may have been no room for both. */
	position->ticket.number = old.number;
	position->row.front = front;
	return join_afresh(position, text);
}

void gpulock_seat_publish(struct position *position, unsigned int state)
{
	uint16_t flags = (uint16_t)((position->row.flags & ~(ROW_HELD_UP | ROW_LOOKING)) | state);

	if (flags == position->row.flags)
		return;
	position->row.flags = flags;
	if (is_queued(position))
		write_row(position);
}

int gpulock_seat_refresh(struct position *position, bool thorough)
{
	struct table *table = &position->table;
	int ret = gpulock_ticket_refresh(&position->ticket, thorough);
	struct row stored;

	if (ret || !thorough)
		return ret;
	if (table->file.fd >= 0 && !gpulock_file_recheck(&table->file) &&
	    gpulock_table_read_row(table, position->ticket.seat, &stored) &&
	    !memcmp(&stored, &position->row, offsetof(struct row, front))) {
		position->row.front = stored.front;
		return 0;
	}
	write_row(position);
	return position->has_row ? 0 : gpulock_seat_mark(position);
}

void gpulock_seat_quit(struct position *position)
{
	leave(position, true);
	position->ticket.number = MAX_NUMBER;
	position->row.front = 0;
}

static void tidy(struct table *table)
{
	uint32_t seats = gpulock_table_tidy(table);

	for (uint32_t seat = 0; seat < MIN(seats, REUSED_SEATS); seat++)
		if (gpulock_ticket_exists(table->file.dir, seat))
			gpulock_ticket_clear_seat(table->file.dir, seat, NULL);
}

void gpulock_seat_give_up(struct position *position)
{
	bool queued = is_queued(position);

	gpulock_seat_quit(position);
	if (queued)
		tidy(&position->table);
}

struct leavings gpulock_seat_finish(struct position *position)
{
	struct table *table = &position->table;
	struct leavings leavings = { .waited = is_queued(position),
				     .has_twin = position->has_twin,
				     .seat = position->ticket.seat };

	leave(position, false);
	leavings.was_last = !table->taken_count;
	if (!leavings.waited && leavings.was_last && table->file.fd >= 0)
		tidy(table);
	return leavings;
}

void gpulock_seat_clear_up(const struct directory *dir, struct leavings leavings)
{
	struct table table;

	if (!leavings.waited)
		return;
	if (leavings.was_last || leavings.seat >= REUSED_SEATS)
		gpulock_ticket_clear_seat(dir, leavings.seat, NULL);
	if (!leavings.was_last)
		return;
	gpulock_table_init(&table, dir);
	tidy(&table);
	gpulock_table_free(&table);
}

void gpulock_seat_free(struct position *position)
{
	gpulock_table_free(&position->table);
	free(position->kinds);
}
