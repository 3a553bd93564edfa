/* SPDX-License-Identifier: MIT */
/* Removing a winner's files would be a third of the hand-over, so that waits for its release. */
#ifndef GPULOCK_QUEUE_LEAVINGS_H
#define GPULOCK_QUEUE_LEAVINGS_H

#include <stdbool.h>
#include <stdint.h>

struct directory;

struct leavings {
	bool waited;
	bool was_last; /* it left nobody waiting */
	bool has_twin; /* it left a waiter that asks for just the same, and has no marks */
	uint32_t seat;
};

void gpulock_seat_clear_up(const struct directory *dir, struct leavings leavings);

#endif
