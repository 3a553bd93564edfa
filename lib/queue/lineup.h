/* SPDX-License-Identifier: MIT */
/* Building a lineup, which starts zeroed, from records and tickets. */
#ifndef GPULOCK_QUEUE_LINEUP_H
#define GPULOCK_QUEUE_LINEUP_H

#include "policy/lineup.h"

int gpulock_lineup_add_holder(struct lineup *lineup, const char *key, const struct record *record);
int gpulock_lineup_add_waiter(struct lineup *lineup, const struct ticket_text *ticket,
			      uint32_t seat, bool stopped);
/* Puts the waiters in order, once all are there. */
void gpulock_lineup_sort(struct lineup *lineup);
void gpulock_lineup_free(struct lineup *lineup);

#endif
