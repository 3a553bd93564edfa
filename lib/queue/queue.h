/* SPDX-License-Identifier: MIT */
/*
 * Whose turn it is. Each scope has a queue of marks, and a waiter has the same number in every
 * queue that it joins, so no two waiters can each be ahead of the other. A fault here can cost
 * fairness, never safety.
 */
#ifndef GPULOCK_QUEUE_QUEUE_H
#define GPULOCK_QUEUE_QUEUE_H

#include "queue/ticket.h"

/* LAST_PLACE for a ticket that has no number. */
int64_t gpulock_queue_place(const struct ticket *ticket);

/*
 * Joins the queues of all that `text` wants, last or, if it has a number, at that number with new
 * files. -EAGAIN while the numbers are used up, which lasts until those who have one are served.
 */
int gpulock_queue_join(struct ticket *ticket, const struct directory *dir,
		       struct ticket_text *text);
/* Leaves the queues and gives up the number. Harmless if the ticket is in none. */
void gpulock_queue_quit(struct ticket *ticket);
/*
 * The same for a waiter that has won. Removing its files would be a third of the hand-over, so it
 * returns their seat, or -1, to be cleared later.
 */
int gpulock_queue_finish(struct ticket *ticket);

/* Returns 0 if it is the ticket's turn, an error, or -EBUSY after watching who is `ahead`. */
int gpulock_queue_check_turn(const struct ticket *ticket, struct queue queue, int64_t deadline,
			     struct watch *watch, int64_t *ahead);
/* Does the earlier waiter at `place` still count? 1, 0 or an error. Walks no marks. */
int gpulock_queue_defers_to(const struct ticket *ticket, const struct directory *dir,
			    int64_t place);

/* How many are ahead: a tie counts once, and beyond 100 some who have left count too. */
int gpulock_queue_ahead(const struct ticket *ticket, struct queue queue);

#endif
