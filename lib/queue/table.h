/* SPDX-License-Identifier: MIT */
/*
 * The table: a row for each waiter, in one file that is never removed. Anyone may write to it and a
 * killed waiter's row stays, so a row counts only once its ticket has been checked.
 */
#ifndef GPULOCK_QUEUE_TABLE_H
#define GPULOCK_QUEUE_TABLE_H

#include "format/row.h"
#include "lock/file.h"

struct table {
	struct file file;

	/* A scan goes from the last seat down, a few rows at a time to keep waiters small. */
	int error; /* that ended it early */
	uint32_t seat; /* of the row that came last */
	uint32_t first; /* the seat of rows[0] */
	struct row rows[128];
	uint64_t taken[MAX_WAITERS / 64]; /* a bit for each seat that it has found in use */
	size_t taken_count;
};

void gpulock_table_init(struct table *table, const struct directory *dir);
void gpulock_table_free(struct table *table);

/* Opens the table, again if it was replaced. One that is missing has no rows. */
int gpulock_table_open(struct table *table, int access);

void gpulock_table_scan(struct table *table, int access);
/* The next row that is in use, or NULL. */
const struct row *gpulock_table_next(struct table *table);

/* Reads the row of the waiter at `place`. False if it has none. */
bool gpulock_table_find(const struct table *table, int64_t place, struct row *row);

/* Makes the table if it is missing. -EAGAIN if it was deleted meanwhile. */
int gpulock_table_write_row(struct table *table, uint32_t seat, const struct row *row);
void gpulock_table_clear_row(struct table *table, uint32_t seat);
/* Notes that the waiter came to the front at `now`, in milliseconds since 1970. */
void gpulock_table_write_front(const struct table *table, int64_t place, int64_t now);

static inline bool table_has_seat(const struct table *table, uint32_t seat)
{
	return table->taken[seat / 64] >> seat % 64 & 1;
}

#endif
