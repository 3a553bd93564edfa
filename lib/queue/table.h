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
	/* As of the last scan. */
	uint64_t taken[MAX_WAITERS / 64]; /* a bit for each seat */
	size_t taken_count, marks;
};

/* One pass, from the last seat to the first. A whole copy would cost every waiter dear. */
struct table_scan {
	struct table *table;
	int error; /* that ended it early */
	uint32_t seat; /* of the row that came last */
	uint32_t first; /* the seat of rows[0] */
	struct row rows[256];
};

void gpulock_table_init(struct table *table, const struct directory *dir);
void gpulock_table_free(struct table *table);

/* Opens the table if need be. One that is missing or unusable has no rows. */
int gpulock_table_open(struct table *table, int access);
void gpulock_table_scan(struct table *table, int access, struct table_scan *scan);
bool gpulock_table_read_more(struct table_scan *scan);
/* Reads the row of the waiter at `place`. False if it has none. */
bool gpulock_table_find(const struct table *table, int64_t place, struct row *row);
/* False if it cannot be read. */
bool gpulock_table_read_row(const struct table *table, uint32_t seat, struct row *row);

/* Makes the table if need be. False if that or the write fails, as on a full disk. */
bool gpulock_table_write_row(struct table *table, uint32_t seat, const struct row *row);
void gpulock_table_clear_row(struct table *table, uint32_t seat);
/* Notes that the waiter came to the front at `now`, in milliseconds since 1970. */
void gpulock_table_write_front(const struct table *table, int64_t place, int64_t now);
/*
 * Removes a table that has no rows, so that lone lockers need not read it. Returns how many seats
 * it had room for, or 0 if it stays.
 */
uint32_t gpulock_table_tidy(struct table *table);

static inline bool row_is_taken(const struct row *row)
{
	return row->flags & ROW_TAKEN && row->number < MAX_NUMBER;
}

/* The next row that is taken, or NULL. */
static inline const struct row *table_next(struct table_scan *scan)
{
	struct table *table = scan->table;

	while (scan->seat && (scan->seat > scan->first || gpulock_table_read_more(scan))) {
		const struct row *row = &scan->rows[--scan->seat - scan->first];

		if (!row_is_taken(row))
			continue;
		table->taken[scan->seat / 64] |= UINT64_C(1) << scan->seat % 64;
		table->taken_count++;
		table->marks += row->marks;
		return row;
	}
	return NULL;
}

static inline bool table_has_seat(const struct table *table, uint32_t seat)
{
	return table->taken[seat / 64] >> seat % 64 & 1;
}

#endif
