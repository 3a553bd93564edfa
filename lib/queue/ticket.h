/* SPDX-License-Identifier: MIT */
/*
 * A waiter's files, as others see them: a ticket, which says who waits for what, and a bell. They
 * are named by seat, and seats are taken again, so what killed waiters leave cannot pile up.
 */
#ifndef GPULOCK_QUEUE_TICKET_H
#define GPULOCK_QUEUE_TICKET_H

#include "format/ticket.h"
#include "lock/watch.h"
#include "queue/table.h"

/* Opens or makes a seat's ticket, and locks it. -EAGAIN if the seat is taken. */
int gpulock_ticket_lock(struct file *file, const struct directory *dir, uint32_t seat);
/* Removes a locked ticket and its bell. False if it may not, and has only emptied the ticket. */
bool gpulock_ticket_remove(const struct file *file, uint32_t seat);

/*
 * Removes an empty seat's files, and its row unless `table` is NULL: 1; 0 if it may not; -EAGAIN if
 * the seat is taken; or an error.
 */
int gpulock_ticket_clear_seat(const struct directory *dir, uint32_t seat, struct table *table);

/* Keeps the caller's own ticket fresh. */
int gpulock_ticket_refresh(const struct file *file);

enum ticket_state {
	TICKET_MISSING,
	TICKET_SILENT, /* it has not been touched lately, so its waiter is taken to be stopped */
	TICKET_FRESH,
};

/* Of the waiter at `place`, or an error. A dead waiter's ticket is missing. */
int gpulock_ticket_state(const struct directory *dir, int64_t place);
/* Returns the state or an error. The caller frees *ticket, which is NULL if it is missing. */
int gpulock_ticket_read(const struct directory *dir, uint32_t seat, struct ticket **ticket);

/* How far the wall clock has jumped since a seat's waiter came. */
int64_t gpulock_ticket_clock_jump(const struct directory *dir, uint32_t seat);

/* Has the waiter at `place` look again. */
void gpulock_ticket_nudge(const struct directory *dir, int64_t place);

#endif
