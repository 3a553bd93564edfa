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

struct ticket {
	uint32_t number; /* MAX_NUMBER until it has one */
	uint32_t seat;
	int64_t lenient_until; /* after a suspend all tickets look silent: pass none till then */
	struct file file, bell;
};

#define NO_TICKET ((struct ticket){ .number = MAX_NUMBER, .file.fd = -1, .bell.fd = -1 })

/* Finds a free seat and opens its files. -EUSERS if there is none. */
int gpulock_ticket_seat(struct ticket *ticket, const struct directory *dir);
int gpulock_ticket_write(const struct ticket *ticket, const struct ticket_text *content);
/* -EAGAIN if its files were deleted. */
int gpulock_ticket_refresh(struct ticket *ticket);
/* Rings its bell, after removing its files if `tidy`. The number is kept. */
void gpulock_ticket_leave(struct ticket *ticket, bool tidy);

enum ticket_state {
	TICKET_MISSING,
	TICKET_SILENT, /* it has not been touched lately, so its waiter is taken to be stopped */
	TICKET_FRESH,
};

/* The state of the ticket of the waiter at `place`, or an error. */
int gpulock_ticket_state(const struct directory *dir, int64_t place);
/* Reads a live waiter's ticket: 1, 0 if there is none, or an error. */
int gpulock_ticket_read(const struct directory *dir, uint32_t seat, struct ticket_text *text,
			bool *fresh);

/* Removes an empty seat's files: 1; 0 if it may not; -EAGAIN if the seat is taken; or an error. */
int gpulock_ticket_clear_seat(const struct directory *dir, uint32_t seat);

#endif
