// SPDX-License-Identifier: MIT
#include "queue/table.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

void gpulock_table_init(struct table *table, const struct directory *dir)
{
	*table = (struct table){ 0 };
	gpulock_file_init(&table->file, dir, FILE_TABLE, NULL, 0);
}

void gpulock_table_free(struct table *table)
{
	gpulock_file_close(&table->file);
}

/* Leaves the file closed if it has been deleted, and otherwise learns its size. */
static void follow_name(struct file *file)
{
	if (file->fd >= 0 && gpulock_file_recheck(file))
		gpulock_file_close(file);
}

int gpulock_table_open(struct table *table, int access)
{
	int ret;

	follow_name(&table->file);
	ret = table->file.fd < 0 ? gpulock_file_open_rare(&table->file, S_IFREG, access) : 0;
	return file_is_absent(ret) ? 0 : ret;
}

static off_t offset_of(uint32_t seat)
{
	return (off_t)(seat * sizeof(struct row));
}

void gpulock_table_scan(struct table *table, int access, struct table_scan *scan)
{
	off_t size;

	if (table->taken_count)
		memset(table->taken, 0, sizeof(table->taken));
	table->taken_count = table->marks = 0;
	scan->table = table;
	scan->error = gpulock_table_open(table, access);
	size = table->file.fd < 0 ? 0 : MIN(table->file.stat.st_size, offset_of(MAX_WAITERS));
	scan->seat = scan->first = (uint32_t)(size / (off_t)sizeof(struct row));
}

bool gpulock_table_read_more(struct table_scan *scan)
{
	uint32_t count = MIN(scan->first, (uint32_t)COUNT_OF(scan->rows));
	ssize_t ret = gpulock_file_read(&scan->table->file, scan->rows, count * sizeof(struct row),
					offset_of(scan->first - count));

	if (ret < 0)
		scan->error = (int)ret;
	else
		scan->first -= count;
	return ret >= 0;
}

bool gpulock_table_find(const struct table *table, int64_t place, struct row *row)
{
	return table->file.fd >= 0 && gpulock_table_read_row(table, SEAT_OF(place), row) &&
	       row_is_taken(row) && row->number == NUMBER_OF(place);
}

bool gpulock_table_read_row(const struct table *table, uint32_t seat, struct row *row)
{
	return pread(table->file.fd, row, sizeof(*row), offset_of(seat)) == sizeof(*row);
}

bool gpulock_table_write_row(struct table *table, uint32_t seat, const struct row *row)
{
	/* Twice, in case it is tidied away in between. */
	for (int tries = 0; tries < 2; tries++) {
		if (table->file.fd < 0 && gpulock_file_create(&table->file, S_IFREG))
			continue;
		if (gpulock_file_write(&table->file, row, sizeof(*row), offset_of(seat)))
			return false;
		follow_name(&table->file);
		if (table->file.fd >= 0)
			return true;
	}
	return false;
}

void gpulock_table_clear_row(struct table *table, uint32_t seat)
{
	static const struct row blank;

	if (table_has_seat(table, seat)) {
		table->taken[seat / 64] &= ~(UINT64_C(1) << seat % 64);
		table->taken_count--;
	}
	if (table->file.fd >= 0)
		(void)!pwrite(table->file.fd, &blank, sizeof(blank), offset_of(seat));
}

void gpulock_table_write_front(const struct table *table, int64_t place, int64_t now)
{
	struct row row;

	if (!gpulock_table_find(table, place, &row))
		return;
	row.front = (uint32_t)(MAX(now - row.since * INT64_C(1000), 0) / ROW_TIME_MS + 1);
	(void)!pwrite(table->file.fd, &row.front, sizeof(row.front),
		      offset_of(SEAT_OF(place)) + (off_t)offsetof(struct row, front));
}

/* A row that is written just now may be lost. Its waiter has marks, being first, and mends it. */
uint32_t gpulock_table_tidy(struct table *table)
{
	struct table_scan scan;
	uint32_t seats;

	gpulock_table_scan(table, O_RDWR, &scan);
	seats = scan.seat;
	if (table_next(&scan) || scan.error || table->file.fd < 0)
		return 0;
	if (!gpulock_file_unlink(&table->file) && table->file.stat.st_size)
		(void)!ftruncate(table->file.fd, 0);
	return seats;
}
