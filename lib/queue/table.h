/* SPDX-License-Identifier: MIT */
/*
 * The table: a row for each waiter, in one file. Anyone may write to it and a killed waiter's row
 * stays, so a row counts only once its ticket has been checked. Each waiter mends its own.
 */
#ifndef GPULOCK_QUEUE_TABLE_H
#define GPULOCK_QUEUE_TABLE_H

#include "format/row.h"
#include "lock/file.h"

struct table {
	struct file file;
	struct row *rows; /* by seat, as last read */
	size_t count;
};

void gpulock_table_init(struct table *table, const struct directory *dir);
void gpulock_table_free(struct table *table);

/* Reads every row. A table that is missing or unusable has none. */
int gpulock_table_read(struct table *table, int access);
/* False if it cannot be read. */
bool gpulock_table_read_row(const struct table *table, uint32_t seat, struct row *row);

/* Makes the table if need be. False if that or the write fails, as on a full disk. */
bool gpulock_table_write_row(struct table *table, uint32_t seat, const struct row *row);
void gpulock_table_clear_row(struct table *table, uint32_t seat);
/* Notes that the waiter came to the front at `now`, in milliseconds since 1970. */
void gpulock_table_write_front(const struct table *table, uint32_t seat, int64_t now);
/* Removes a table that had no rows when it was read, so that lone lockers need not read it. */
void gpulock_table_tidy(struct table *table);

static inline bool row_is_taken(const struct row *row)
{
	return row->flags & ROW_TAKEN && row->number < MAX_NUMBER;
}

static inline int64_t table_place(const struct table *table, const struct row *row)
{
	return PLACE(row->number, row - table->rows);
}

/* The row of the waiter at `place`, or NULL. */
static inline const struct row *table_find(const struct table *table, int64_t place)
{
	const struct row *row = SEAT_OF(place) < table->count ? &table->rows[SEAT_OF(place)] : NULL;

	return row && row_is_taken(row) && row->number == NUMBER_OF(place) ? row : NULL;
}

#endif
