// SPDX-License-Identifier: MIT
#include "queue/ticket.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "lock/bytes.h"

int gpulock_ticket_lock(struct file *file, const struct directory *dir, uint32_t seat)
{
	int ret;

	gpulock_file_init(file, dir, FILE_TICKET, NULL, seat);
	ret = gpulock_file_create(file, S_IFREG);
	if (!ret)
		ret = gpulock_bytes_lock(file->fd, F_WRLCK, WHOLE_FILE);
	if (!ret)
		ret = gpulock_file_recheck(file);
	if (ret)
		gpulock_file_close(file);
	return ret;
}

bool gpulock_ticket_remove(const struct file *file, uint32_t seat)
{
	struct file bell;

	gpulock_file_init(&bell, file->dir, FILE_SEAT_BELL, NULL, seat);
	gpulock_file_unlink(&bell);
	if (gpulock_file_unlink(file))
		return true;
	/* It would pass for a live waiter's as soon as the seat's next user had locked it. */
	(void)!ftruncate(file->fd, 0);
	return false;
}

int gpulock_ticket_clear_seat(const struct directory *dir, uint32_t seat, struct table *table)
{
	struct file file;
	int ret = gpulock_ticket_lock(&file, dir, seat);

	/* Nobody can sit where there is junk, either. */
	if (table && (!ret || ret == -EEXIST))
		gpulock_table_clear_row(table, seat);
	if (!ret)
		ret = gpulock_ticket_remove(&file, seat);
	gpulock_file_unlock(&file);
	return ret;
}

/* The clock may have been set either way, which costs a waiter its turn for one tick at most. */
static bool was_refreshed(const struct file *file)
{
	double age = (double)gpulock_clock_wall() - (double)file->stat.st_mtime * SECOND -
		     (double)file->stat.st_mtim.tv_nsec;

	return age < TICKET_LIFE && age > -TICKET_LIFE;
}

/* Reads a seat's ticket from `offset` as a string. Returns its state or an error. */
static int read_text(const struct directory *dir, uint32_t seat, char *text, size_t size,
		     off_t offset)
{
	struct file file;
	ssize_t ret;

	gpulock_file_init(&file, dir, FILE_TICKET, NULL, seat);
	ret = gpulock_file_open(&file, S_IFREG, O_RDONLY);
	if (!ret)
		ret = gpulock_file_read(&file, text, size - 1, offset);
	text[size - 1] = '\0';
	if (ret >= 0)
		ret = gpulock_bytes_find(file.fd, WHOLE_FILE, NULL);
	gpulock_file_close(&file);
	if (ret <= 0)
		return file_is_absent((int)ret) ? TICKET_MISSING : (int)ret;
	return was_refreshed(&file) ? TICKET_FRESH : TICKET_SILENT;
}

int gpulock_ticket_state(const struct directory *dir, int64_t place)
{
	char text[32];
	int state = read_text(dir, SEAT_OF(place), text, sizeof(text), RECORD_SIZE);

	/* The seat may be another waiter's by now. */
	if (state > 0 && gpulock_ticket_parse_number(text) != NUMBER_OF(place))
		return TICKET_MISSING;
	return state;
}

int gpulock_ticket_read(const struct directory *dir, uint32_t seat, struct ticket **ticket)
{
	char *raw = malloc(TICKET_SIZE);
	int state;

	*ticket = malloc(sizeof(**ticket));
	state = raw && *ticket ? read_text(dir, seat, raw, TICKET_SIZE, 0) : failure_memory();
	if (state > 0 && !gpulock_ticket_parse(raw, *ticket))
		state = TICKET_MISSING;
	free(raw);
	if (state <= 0) {
		free(*ticket);
		*ticket = NULL;
	}
	return state;
}

void gpulock_ticket_nudge(const struct directory *dir, int64_t place)
{
	struct file bell;

	gpulock_file_init(&bell, dir, FILE_SEAT_BELL, NULL, SEAT_OF(place));
	gpulock_bell_nudge(&bell);
}
