// SPDX-License-Identifier: MIT
#include "queue/seat.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"
#include "format/offsets.h"

#define GUESSES 13 /* the last of which may skip half the seats */

void gpulock_seat_init(struct seat *seat, struct facts *facts, const struct directory *dir,
		       const char *name, const struct record *waiter)
{
	int64_t since_ms = waiter->began.date;

	*seat = (struct seat){
		.facts = facts, .overlooked = NOBODY, .ticket.fd = -1, .bell.fd = -1
	};
	seat->row = (struct row){ .flags = (uint16_t)(ROW_TAKEN | (facts->nice ? ROW_NICE : 0) |
						      (facts->filler ? ROW_PASSES : 0) |
						      (since_ms % 1000 / 4 + 1) << ROW_MS_SHIFT),
				  .number = MAX_NUMBER,
				  .family = name ? (uint32_t)gpulock_hash(name) | 1 : 0,
				  .uid = waiter->uid,
				  .since = (uint32_t)(since_ms / 1000),
				  .duration = (uint32_t)(facts->duration / ROW_TIME_MS) };
	gpulock_table_init(&seat->table, dir);
}

void gpulock_seat_free(struct seat *seat)
{
	gpulock_table_free(&seat->table);
	free(seat->kinds);
}

void gpulock_seat_describe(struct seat *seat, unsigned int count, bool all, bool force)
{
	seat->row.kind = kind_start(count, all, force);
	seat->all_enabled = !force;
	seat->weightless = true;
	for_each_candidate (candidate, seat->facts) {
		if (!candidate->unfit)
			seat->row.kind =
				kind_with(seat->row.kind, candidate->scope_id, candidate->weight);
		seat->weightless &= !candidate->weight;
		seat->all_enabled &= !candidate->disabled;
	}
	seat->kind_count = seat->similar_count = 0;
}

/* Gives up a seat's row and files. Closing the bell wakes the waiter behind. */
static void vacate(struct table *table, uint32_t index, struct file *ticket, struct file *bell)
{
	/* If the ticket was deleted, the seat may be someone else's by now. */
	if (ticket->fd >= 0 && !gpulock_file_recheck(ticket)) {
		gpulock_table_clear_row(table, index);
		gpulock_ticket_remove(ticket, index);
	}
	gpulock_file_unlock(ticket);
	gpulock_file_close(bell);
}

static void leave(struct seat *seat)
{
	vacate(&seat->table, seat->index, &seat->ticket, &seat->bell);
}

void gpulock_seat_quit(struct seat *seat)
{
	leave(seat);
	seat->row.number = MAX_NUMBER;
	seat->row.front = 0;
}

static int try_seat(struct seat *seat, uint32_t index)
{
	const struct directory *dir = seat->table.file.dir;
	int ret = gpulock_ticket_lock(&seat->ticket, dir, index);

	if (ret)
		return ret;
	seat->index = index;
	gpulock_file_init(&seat->bell, dir, FILE_SEAT_BELL, NULL, index);
	ret = gpulock_bell_is_watched(&seat->bell) ? -EAGAIN : gpulock_bell_open(&seat->bell);

	/* A dead waiter's ticket must not pass for ours. */
	if (!ret && seat->ticket.stat.st_size && ftruncate(seat->ticket.fd, 0))
		ret = failure_errno("cannot empty %s/%s", dir->path, seat->ticket.name);
	if (ret)
		leave(seat);
	return ret;
}

/* The seat that follows so many others that are free in the table. */
static uint32_t free_seat(const struct table *table, uint32_t skipped)
{
	uint32_t index = 0;

	while (index < MAX_WAITERS && (table_has_seat(table, index) || skipped--))
		index++;
	return index % MAX_WAITERS;
}

/* Guesses within a range that doubles, since a high seat makes the table long; then tries all. */
static int sit_down(struct seat *seat)
{
	struct table *table = &seat->table;

	for (uint32_t i = 0; i < GUESSES + MAX_WAITERS; i++) {
		uint32_t index = i < GUESSES
					 ? free_seat(table, (uint32_t)gpulock_random() % (1U << i))
					 : MAX_WAITERS - 1 - (i - GUESSES);
		int ret = try_seat(seat, index);

		if (ret != -EAGAIN && ret != -EEXIST)
			return ret;
		/* Many may have come since the last scan. */
		if (i == 1)
			for (gpulock_table_scan(table, O_RDWR); gpulock_table_next(table);)
				continue;
	}
	return failure(EUSERS, "%d requests are already waiting in %s, which is the limit",
		       MAX_WAITERS, table->file.dir->path);
}

static int draw_number(struct seat *seat)
{
	uint32_t number;
	int ret = gpulock_seat_next_number(seat, &number);

	if (ret || number >= MAX_NUMBER)
		return ret ? ret : -EAGAIN;
	seat->row.number = number;
	seat->unsure_until = gpulock_clock_now() + TICKET_LIFE;
	return 0;
}

static int write_ticket(const struct seat *seat, struct ticket *ticket)
{
	struct buffer text = { 0 };
	int ret;

	ticket->number = seat->row.number;
	gpulock_ticket_format(ticket, &text);
	ret = text.failed ? failure_memory()
			  : gpulock_file_write(&seat->ticket, text.data, text.length, 0);
	free(text.data);
	return ret;
}

static int take_seat(struct seat *seat, struct ticket *ticket)
{
	int ret = sit_down(seat);

	if (!ret && seat->row.number == MAX_NUMBER)
		ret = draw_number(seat);
	if (!ret)
		ret = gpulock_table_write_row(&seat->table, seat->index, &seat->row);
	/* Last, because this is what lists it, and a waiter that is listed must have its place. */
	if (!ret)
		ret = write_ticket(seat, ticket);
	if (ret)
		leave(seat);
	return is_out_of_space(ret) ? -EAGAIN : ret;
}

int gpulock_seat_join(struct seat *seat, struct ticket *ticket)
{
	struct file old_ticket = seat->ticket, old_bell = seat->bell;
	uint32_t old_index = seat->index;
	int ret = -EAGAIN;

	/* Those behind wake when the old seat is given up, and must find us in the new one. */
	seat->ticket.fd = seat->bell.fd = -1;
	if (old_ticket.fd >= 0 && seat->table.taken_count < MAX_WAITERS)
		ret = take_seat(seat, ticket);
	vacate(&seat->table, old_index, &old_ticket, &old_bell);

	/* Also if there was no room for both. */
	if (ret)
		ret = take_seat(seat, ticket);
	if (ret)
		gpulock_seat_quit(seat);
	return ret;
}

/* Writes the row unless the table has it already. */
static int update_row(struct seat *seat)
{
	struct row stored = { 0 };
	int ret = gpulock_table_open(&seat->table, O_RDWR);

	if (ret)
		return ret;
	if (!gpulock_table_find(&seat->table, place_of(seat), &stored))
		seat->row.flags |= ROW_RESTORED;
	else if (stored.front)
		seat->row.front = stored.front;
	/* A longer patience can undo it. */
	if (seat->overdue != (seat->row.front == FRONT_OVERDUE))
		seat->row.front = seat->overdue ? FRONT_OVERDUE : 0;
	if (!memcmp(&stored, &seat->row, sizeof(stored)))
		return 0;
	return gpulock_table_write_row(&seat->table, seat->index, &seat->row);
}

bool gpulock_seat_publish(struct seat *seat, unsigned int clear, unsigned int set)
{
	struct row old = seat->row;
	size_t want = 0;

	if (seat->facts->nice ? seat->facts->filler : seat->facts->deadlocked)
		set |= ROW_PASSES;
	seat->row.flags = (uint16_t)((old.flags & ~(clear | ROW_PASSES)) | set);
	seat->row.cedes = 0;
	for_each_candidate (candidate, seat->facts) {
		seat->row.cedes |= candidate->cedes ? cede_bit(want) : 0;
		want += !candidate->unfit;
	}
	if (memcmp(&old, &seat->row, sizeof(old)) && is_queued(seat) &&
	    !gpulock_file_recheck(&seat->ticket))
		update_row(seat);
	return seat->row.cedes & ~old.cedes;
}

int gpulock_seat_refresh(struct seat *seat)
{
	int ret = gpulock_file_recheck(&seat->ticket);

	if (ret == -EAGAIN)
		seat->row.flags |= ROW_RESTORED;
	if (!ret)
		ret = gpulock_file_recheck(&seat->bell);
	if (!ret)
		ret = gpulock_ticket_refresh(&seat->ticket);
	if (!ret)
		ret = update_row(seat);
	return is_out_of_space(ret) ? 0 : ret;
}
