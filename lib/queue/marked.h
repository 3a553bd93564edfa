/* SPDX-License-Identifier: MIT */
/* The queue as its marks show it, which is all that release 1.0.0 sets or sees. */
#ifndef GPULOCK_QUEUE_MARKED_H
#define GPULOCK_QUEUE_MARKED_H

#include "queue/ticket.h"

/* Raises *number above that of every mark. */
int gpulock_marked_raise(struct mark_queue queue, uint32_t *number);
/* The first place that is marked, from `from` on: 1, 0 or an error. */
int gpulock_marked_first(struct mark_queue queue, int64_t from, int64_t *first);

/* 0 if nobody counts before place `to`, an error, or -EBUSY after watching who is `ahead`. */
int gpulock_marked_check_turn(const struct seat_files *ticket, struct mark_queue queue, int64_t to,
			      int64_t deadline, struct watch *watch, int64_t *ahead);
/* How many are before place `to`. A tie counts once; beyond 100, some who have left count. */
int gpulock_marked_count(struct mark_queue queue, int64_t to);

#endif
