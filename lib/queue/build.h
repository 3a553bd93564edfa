/* SPDX-License-Identifier: MIT */
/* Building a queue, which starts zeroed, from records and tickets. */
#ifndef GPULOCK_QUEUE_BUILD_H
#define GPULOCK_QUEUE_BUILD_H

#include "format/row.h"
#include "policy/queue.h"

/* `lingering`: it holds by its record alone, so no keeper enforces its limit. */
int gpulock_queue_add_holder(struct queue *queue, const char *key, const struct record *record,
			     bool lingering);
/* Adds a ticket's wants, and describes its waiter. Others who ask for the same can copy that. */
int gpulock_queue_add_wants(struct queue *queue, const struct ticket *ticket, uint32_t seat,
			    struct waiter *waiter);
/* Sets all that a row says of its waiter, since whose arrival the wall clock has made `jump`. */
void gpulock_queue_apply_row(struct waiter *waiter, const struct row *row, int64_t jump);
/* Adds the waiter, and a usage of 0 for its user if there is none yet. */
int gpulock_queue_add_waiter(struct queue *queue, const struct waiter *waiter);
/* Puts the waiters in the order of service and makes room to plan, once all else is filled in. */
int gpulock_queue_order(struct queue *queue);

struct waiter *gpulock_queue_find_waiter(const struct queue *queue, int64_t place);
const struct scope_state *gpulock_queue_find_scope(const struct queue *queue, uint64_t id);
/* The waiter's want for a key, usable or not, or NULL. */
const struct want *gpulock_queue_find_want(const struct queue *queue, const struct waiter *waiter,
					   const char *key);

void gpulock_queue_free(struct queue *queue);

#endif
