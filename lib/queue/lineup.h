/* SPDX-License-Identifier: MIT */
/* Building a lineup, which starts zeroed, from records and tickets. */
#ifndef GPULOCK_QUEUE_LINEUP_H
#define GPULOCK_QUEUE_LINEUP_H

#include "format/row.h"
#include "policy/lineup.h"

/* `lingering`: it holds by its record alone, so no keeper enforces its limit. */
int gpulock_lineup_add_holder(struct lineup *lineup, const char *key, const struct record *record,
			      bool lingering);
/* Adds a ticket's wants, and describes its waiter. Others who ask for the same can copy that. */
int gpulock_lineup_add_asks(struct lineup *lineup, const struct ticket_text *ticket, uint32_t seat,
			    struct waiter *waiter);
/* Sets all that a row says of its waiter. */
void gpulock_lineup_apply_row(struct waiter *waiter, const struct row *row);
/* Adds the waiter, and a usage of 0 for its user if there is none yet. */
int gpulock_lineup_add_waiter(struct lineup *lineup, const struct waiter *waiter);
/* Puts the waiters in the order of service and makes room to plan, once all else is filled in. */
int gpulock_lineup_order(struct lineup *lineup);

struct waiter *gpulock_lineup_find_waiter(const struct lineup *lineup, int64_t place);
const struct pool *gpulock_lineup_find_pool(const struct lineup *lineup, uint64_t scope);
void gpulock_lineup_free(struct lineup *lineup);

#endif
