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

int gpulock_ticket_refresh(const struct file *file)
{
	char line[UNTIL_SIZE];

	gpulock_record_format_until(gpulock_moment_now().uptime + TICKET_LIFE / MILLISECOND, line);
	return gpulock_file_write(file, line, sizeof(line), UNTIL_OFFSET);
}

/* Just after the wall clock has jumped, only the ticket's text shows that it is fresh. */
static bool was_refreshed(const struct file *file, const char *text)
{
	double age = (double)gpulock_clock_wall() - (double)file->stat.st_mtime * SECOND -
		     (double)file->stat.st_mtim.tv_nsec;
	int64_t left;

	if (age < TICKET_LIFE && age > -TICKET_LIFE)
		return true;
	left = gpulock_record_parse_until(text) - gpulock_moment_now().uptime;
	return left > 0 && left <= TICKET_LIFE / MILLISECOND;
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
	return was_refreshed(&file, text) ? TICKET_FRESH : TICKET_SILENT;
}

int gpulock_ticket_state(const struct directory *dir, int64_t place)
{
	char text[UNTIL_SIZE + 32];
	int state = read_text(dir, SEAT_OF(place), text, sizeof(text), UNTIL_OFFSET);

	/* The seat may be another waiter's by now. */
	if (state > 0 && gpulock_ticket_parse_number(text + UNTIL_SIZE) != NUMBER_OF(place))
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

int64_t gpulock_ticket_clock_jump(const struct directory *dir, uint32_t seat)
{
	char text[RECORD_SIZE + 1];
	struct record record;

	if (read_text(dir, seat, text, sizeof(text), 0) <= 0 ||
	    !gpulock_record_parse(text, &record))
		return 0;
	return gpulock_moment_jump(record.began, gpulock_moment_now());
}

void gpulock_ticket_nudge(const struct directory *dir, int64_t place)
{
	struct file bell;

	gpulock_file_init(&bell, dir, FILE_SEAT_BELL, NULL, SEAT_OF(place));
	gpulock_bell_nudge(&bell);
}
