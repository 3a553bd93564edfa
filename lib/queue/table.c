// SPDX-License-Identifier: MIT
#include "queue/table.h"

#include <fcntl.h>
#include <stdlib.h>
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
	free(table->rows);
	table->rows = NULL;
	table->count = 0;
}

/* Leaves the file closed if it has been deleted, and otherwise learns its size. */
static void follow_name(struct file *file)
{
	if (file->fd >= 0 && gpulock_file_recheck(file))
		gpulock_file_close(file);
}

int gpulock_table_read(struct table *table, int access)
{
	struct file *file = &table->file;
	struct row *rows;
	size_t count;
	ssize_t ret;

	table->count = 0;
	follow_name(file);
	ret = file->fd < 0 ? gpulock_file_open(file, S_IFREG, access) : 0;
	if (ret)
		return file_is_absent((int)ret) ? 0 : (int)ret;
	count = (size_t)MIN(file->stat.st_size / (off_t)sizeof(*rows), MAX_WAITERS);
	if (!count)
		return 0;
	rows = realloc(table->rows, count * sizeof(*rows));
	if (!rows)
		return failure_memory();
	table->rows = rows;
	ret = gpulock_file_read(file, rows, count * sizeof(*rows), 0);
	table->count = ret < 0 ? 0 : count;
	return (int)MIN(ret, 0);
}

static off_t offset_of(uint32_t seat)
{
	return (off_t)(seat * sizeof(struct row));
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

	if (seat < table->count)
		table->rows[seat] = blank;
	if (table->file.fd >= 0)
		(void)!pwrite(table->file.fd, &blank, sizeof(blank), offset_of(seat));
}

void gpulock_table_write_front(const struct table *table, uint32_t seat, int64_t now)
{
	uint32_t front =
		(uint32_t)(MAX(now - table->rows[seat].since * INT64_C(1000), 0) / ROW_TIME_MS + 1);

	(void)!pwrite(table->file.fd, &front, sizeof(front),
		      offset_of(seat) + (off_t)offsetof(struct row, front));
}

static bool is_blank(const struct table *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (row_is_taken(&table->rows[i]))
			return false;
	return table->file.fd >= 0;
}

/* A row that is written just now may be lost. Its waiter has marks, being first, and mends it. */
void gpulock_table_tidy(struct table *table)
{
	if (is_blank(table) && !gpulock_table_read(table, O_RDWR) && is_blank(table) &&
	    !gpulock_file_unlink(&table->file) && table->count)
		(void)!ftruncate(table->file.fd, 0);
}
