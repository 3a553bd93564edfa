/* SPDX-License-Identifier: MIT */
/*
 * A waiter's files: a ticket, which says who waits for what, and a bell. They are named by seat,
 * and seats are reused, so what killed waiters leave behind cannot pile up.
 */
#ifndef GPULOCK_QUEUE_TICKET_H
#define GPULOCK_QUEUE_TICKET_H

#include "format/ticket.h"
#include "lock/mark.h"
#include "lock/watch.h"
#include "queue/table.h"

struct seat_files {
	uint32_t number; /* MAX_NUMBER until it has one */
	uint32_t seat;
	int64_t lenient_until; /* after a suspend all tickets look silent: pass none till then */
	struct file file, bell;
};

#define NO_TICKET ((struct seat_files){ .number = MAX_NUMBER, .file.fd = -1, .bell.fd = -1 })

/* Finds a free seat, trying first those that the table shows as free. -EUSERS if there is none. */
int gpulock_ticket_seat(struct seat_files *ticket, struct table *table);
int gpulock_ticket_write(const struct seat_files *ticket, const struct ticket *content);
/* -EAGAIN if its file was deleted or, if `thorough`, its bell. */
int gpulock_ticket_refresh(struct seat_files *ticket, bool thorough);
/* Rings its bell, after removing its files if `tidy`. The number is kept. */
void gpulock_ticket_leave(struct seat_files *ticket, bool tidy);

enum ticket_state {
	TICKET_MISSING,
	TICKET_SILENT, /* it has not been touched lately, so its waiter is taken to be stopped */
	TICKET_FRESH,
};

/* Of the waiter at `place`, or an error. A dead one's is missing only if `check_lock` is set. */
int gpulock_ticket_state(const struct directory *dir, int64_t place, bool check_lock);
/* Does that waiter count, as far as the owner of `ticket` is concerned? */
bool gpulock_ticket_defers(const struct seat_files *ticket, enum ticket_state state);
/* Has the waiter at `place` look again. Release 1.0.0 pays no heed. */
void gpulock_ticket_nudge(const struct directory *dir, int64_t place);
/* Reads a live waiter's ticket: 1, 0 if there is none, or an error. */
int gpulock_ticket_read(const struct directory *dir, uint32_t seat, struct ticket *text,
			bool *fresh);
/* Leaves only the wants that it can use now: none, if those are too few. */
void gpulock_ticket_drop_disabled(const struct directory *dir, struct ticket *text);

/*
 * Removes an empty seat's files, and its row unless `table` is NULL: 1; 0 if it may not; -EAGAIN if
 * the seat is taken; or an error.
 */
int gpulock_ticket_clear_seat(const struct directory *dir, uint32_t seat, struct table *table);

/* Whether or not anyone sits there. */
bool gpulock_ticket_exists(const struct directory *dir, uint32_t seat);
/* In one system call, which does not show that the ticket is still that waiter's. */
bool gpulock_ticket_seems_fresh(const struct directory *dir, int64_t place);

#endif
