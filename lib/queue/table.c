// SPDX-License-Identifier: MIT
#include "queue/table.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

void gpulock_table_init(struct table *table, const struct directory *dir)
{
	*table = (struct table){ 0 };
	gpulock_file_init(&table->file, dir, FILE_TABLE, NULL, 0);
}

void gpulock_table_free(struct table *table)
{
	gpulock_file_close(&table->file);
}

int gpulock_table_open(struct table *table, int access)
{
	int ret;

	/* This also learns its size. */
	if (table->file.fd >= 0 && !gpulock_file_recheck(&table->file))
		return 0;
	gpulock_file_close(&table->file);
	ret = gpulock_file_open(&table->file, S_IFREG, access);
	/* A table that is still being made has no rows either. */
	return ret == -ENOENT || ret == -EAGAIN ? 0 : ret;
}

static off_t offset_of(uint32_t seat)
{
	return (off_t)(seat * sizeof(struct row));
}

/* False if it is not in use. A row without milliseconds has something else in place of `cedes`. */
static bool accept_row(struct row *row)
{
	if (!(row->flags >> ROW_MS_SHIFT))
		row->cedes = 0;
	return row->flags & ROW_TAKEN && row->number < MAX_NUMBER;
}

void gpulock_table_scan(struct table *table, int access)
{
	off_t size;

	memset(table->taken, 0, sizeof(table->taken));
	table->taken_count = 0;
	table->error = gpulock_table_open(table, access);
	size = table->file.fd < 0 ? 0 : MIN(table->file.stat.st_size, offset_of(MAX_WAITERS));
	table->seat = table->first = (uint32_t)(size / (off_t)sizeof(struct row));
}

static bool read_more(struct table *table)
{
	uint32_t count = MIN(table->first, (uint32_t)COUNT_OF(table->rows));
	ssize_t ret;

	table->first -= count;
	ret = gpulock_file_read(&table->file, table->rows, count * sizeof(struct row),
				offset_of(table->first));
	table->error = (int)MIN(ret, 0);
	return ret >= 0;
}

const struct row *gpulock_table_next(struct table *table)
{
	while (table->seat && (table->seat > table->first || read_more(table))) {
		struct row *row = &table->rows[--table->seat - table->first];

		if (!accept_row(row))
			continue;
		table->taken[table->seat / 64] |= UINT64_C(1) << table->seat % 64;
		table->taken_count++;
		return row;
	}
	return NULL;
}

bool gpulock_table_find(const struct table *table, int64_t place, struct row *row)
{
	return table->file.fd >= 0 &&
	       pread(table->file.fd, row, sizeof(*row), offset_of(SEAT_OF(place))) ==
		       sizeof(*row) &&
	       accept_row(row) && row->number == NUMBER_OF(place);
}

int gpulock_table_write_row(struct table *table, uint32_t seat, const struct row *row)
{
	int ret = gpulock_table_open(table, O_RDWR);

	if (!ret && table->file.fd < 0)
		ret = gpulock_file_create(&table->file, S_IFREG);
	return ret ? ret : gpulock_file_write(&table->file, row, sizeof(*row), offset_of(seat));
}

void gpulock_table_clear_row(struct table *table, uint32_t seat)
{
	static const struct row blank;

	if (table_has_seat(table, seat)) {
		table->taken[seat / 64] &= ~(UINT64_C(1) << seat % 64);
		table->taken_count--;
	}
	if (table->file.fd >= 0)
		gpulock_file_write(&table->file, &blank, sizeof(blank), offset_of(seat));
}

void gpulock_table_write_front(const struct table *table, int64_t place, int64_t now)
{
	struct row row;

	if (!gpulock_table_find(table, place, &row))
		return;
	row.front = (uint32_t)(MAX(now - row.since * INT64_C(1000), 0) / ROW_TIME_MS + 1);
	gpulock_file_write(&table->file, &row.front, sizeof(row.front),
			   offset_of(SEAT_OF(place)) + (off_t)offsetof(struct row, front));
}
