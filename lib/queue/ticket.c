// SPDX-License-Identifier: MIT
#include "queue/ticket.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/random.h"
#include "lock/bytes.h"
#include "lock/disabled.h"

#define GUESSES 13 /* the last of which may skip half the seats */

static int lock_seat(struct file *file, const struct directory *dir, uint32_t seat)
{
	int ret;

	gpulock_file_init(file, dir, FILE_TICKET, NULL, seat);
	ret = gpulock_file_open(file, S_IFREG, O_RDWR);
	if (ret == -ENOENT)
		ret = gpulock_file_create(file, S_IFREG);
	if (!ret)
		ret = gpulock_bytes_lock(file->fd, F_WRLCK, WHOLE_FILE);
	if (!ret)
		ret = gpulock_file_recheck(file);
	if (ret)
		gpulock_file_close(file);
	return ret;
}

/* The ticket is locked. */
static bool remove_files(const struct file *file, uint32_t seat)
{
	struct file bell;

	gpulock_file_init(&bell, file->dir, FILE_SEAT_BELL, NULL, seat);
	gpulock_file_unlink(&bell);
	return gpulock_file_unlink(file);
}

int gpulock_ticket_clear_seat(const struct directory *dir, uint32_t seat, struct table *table)
{
	struct file file;
	int ret = lock_seat(&file, dir, seat);

	/* Nobody can sit where there is junk, either. */
	if (table && (!ret || ret == -EEXIST))
		gpulock_table_clear_row(table, seat);
	if (!ret)
		ret = remove_files(&file, seat);
	/* A lock on a file that has no name is in nobody's way. */
	if (ret > 0)
		gpulock_file_close(&file);
	else
		gpulock_file_unlock(&file);
	return ret;
}

void gpulock_ticket_leave(struct seat_files *ticket, bool tidy)
{
	/* If ours was deleted, the names may be someone else's by now. */
	if (tidy && ticket->file.fd >= 0 && !gpulock_file_recheck(&ticket->file))
		remove_files(&ticket->file, ticket->seat);
	gpulock_file_close(&ticket->bell);
	/* What is left would pass for a live waiter while the seat's next user has it locked. */
	if (!tidy && ticket->file.fd >= 0)
		(void)!pwrite(ticket->file.fd, " ", 1, 0);
	gpulock_file_unlock(&ticket->file);
}

static int try_seat(struct seat_files *ticket, const struct directory *dir, uint32_t seat)
{
	int ret = lock_seat(&ticket->file, dir, seat);

	if (ret)
		return ret;
	ticket->seat = seat;
	gpulock_file_init(&ticket->bell, dir, FILE_SEAT_BELL, NULL, seat);
	ret = gpulock_bell_is_watched(&ticket->bell) ? -EAGAIN : gpulock_bell_keep(&ticket->bell);
	/* A dead waiter's ticket must not pass for ours. */
	if (!ret && ticket->file.stat.st_size && ftruncate(ticket->file.fd, 0))
		ret = failure_errno("cannot empty %s/%s", dir->path, ticket->file.name);
	if (ret)
		gpulock_ticket_leave(ticket, true);
	return ret;
}

/* The seat that follows so many others that are free in the table. */
static uint32_t free_seat(const struct table *table, uint32_t skipped)
{
	uint32_t seat = 0;

	while (seat < MAX_WAITERS && (table_has_seat(table, seat) || skipped--))
		seat++;
	return seat % MAX_WAITERS;
}

static void scan_again(struct table *table)
{
	struct table_scan scan;

	gpulock_table_scan(table, O_RDWR, &scan);
	while (table_next(&scan))
		continue;
}

int gpulock_ticket_seat(struct seat_files *ticket, struct table *table)
{
	const struct directory *dir = table->file.dir;

	/* Guess within a range that doubles, so that low seats are preferred; then try them all. */
	for (uint32_t i = 0; i < GUESSES + MAX_WAITERS; i++) {
		uint32_t seat = i < GUESSES
					? free_seat(table, (uint32_t)gpulock_random() % (1U << i))
					: MAX_WAITERS - 1 - (i - GUESSES);
		int ret = try_seat(ticket, dir, seat);

		if (ret != -EAGAIN && ret != -EEXIST)
			return ret;
		/* Many may have come since the scan. A high seat makes the table long for all. */
		if (i == 1)
			scan_again(table);
	}
	return failure(EUSERS, "%d requests are already waiting in %s, which is the limit",
		       MAX_WAITERS, dir->path);
}

int gpulock_ticket_write(const struct seat_files *ticket, const struct ticket *content)
{
	struct buffer text = { 0 };
	int ret;

	gpulock_ticket_format(content, &text);
	ret = text.failed ? failure_memory()
			  : gpulock_file_write(&ticket->file, text.data, text.length, 0);
	free(text.data);
	return ret;
}

int gpulock_ticket_refresh(struct seat_files *ticket, bool thorough)
{
	int ret = gpulock_file_recheck(&ticket->file);

	if (!ret && thorough)
		ret = gpulock_file_recheck(&ticket->bell);
	if (!ret && futimens(ticket->file.fd, NULL))
		ret = failure_errno("cannot refresh %s/%s", ticket->file.dir->path,
				    ticket->file.name);
	return ret;
}

/* The clock may have been set either way, which costs a waiter its turn for one tick at most. */
static bool was_refreshed(const struct file *file)
{
	double age = (double)gpulock_clock_wall() - (double)file->stat.st_mtime * SECOND -
		     (double)file->stat.st_mtim.tv_nsec;

	return age < TICKET_LIFE && age > -TICKET_LIFE;
}

static bool glance(struct file *file, const struct directory *dir, uint32_t seat)
{
	gpulock_file_init(file, dir, FILE_TICKET, NULL, seat);
	return !fstatat(dir->fd, file->name, &file->stat, AT_SYMLINK_NOFOLLOW);
}

bool gpulock_ticket_exists(const struct directory *dir, uint32_t seat)
{
	struct file file;

	return glance(&file, dir, seat);
}

bool gpulock_ticket_seems_fresh(const struct directory *dir, int64_t place)
{
	struct file file;

	return glance(&file, dir, SEAT_OF(place)) && was_refreshed(&file);
}

/* Reads from `offset` as a string. Returns 1; 0 if the seat has no ticket; or an error. */
static int peek(struct file *file, char *text, size_t size, off_t offset)
{
	ssize_t ret = gpulock_file_open(file, S_IFREG, O_RDONLY);

	if (!ret)
		ret = gpulock_file_read(file, text, size - 1, offset);
	text[size - 1] = '\0';
	if (file_is_absent(ret))
		return 0;
	return ret < 0 ? (int)ret : 1;
}

int gpulock_ticket_state(const struct directory *dir, int64_t place, bool check_lock)
{
	struct file file;
	char text[32];
	int ret;

	gpulock_file_init(&file, dir, FILE_TICKET, NULL, SEAT_OF(place));
	ret = peek(&file, text, sizeof(text), RECORD_SIZE);
	if (ret > 0 && check_lock)
		ret = gpulock_bytes_find(file.fd, WHOLE_FILE, NULL);
	gpulock_file_close(&file);
	if (ret < 0)
		return ret;
	/* After a deletion, the file in that seat may be another waiter's. */
	if (!ret || gpulock_ticket_parse_number(text) != NUMBER_OF(place))
		return TICKET_MISSING;
	return was_refreshed(&file) ? TICKET_FRESH : TICKET_SILENT;
}

bool gpulock_ticket_defers(const struct seat_files *ticket, enum ticket_state state)
{
	return state == TICKET_FRESH ||
	       (state == TICKET_SILENT && gpulock_clock_now() < ticket->lenient_until);
}

void gpulock_ticket_nudge(const struct directory *dir, int64_t place)
{
	struct file bell;

	gpulock_file_init(&bell, dir, FILE_SEAT_BELL, NULL, SEAT_OF(place));
	gpulock_bell_nudge(&bell);
}

int gpulock_ticket_read(const struct directory *dir, uint32_t seat, struct ticket *text,
			bool *fresh)
{
	char raw[TICKET_SIZE];
	struct file file;
	int ret;

	gpulock_file_init(&file, dir, FILE_TICKET, NULL, seat);
	ret = peek(&file, raw, sizeof(raw), 0);
	if (ret > 0)
		ret = gpulock_bytes_find(file.fd, WHOLE_FILE, NULL);
	gpulock_file_close(&file);
	if (ret <= 0)
		return ret;
	*fresh = was_refreshed(&file);
	return gpulock_ticket_parse(raw, text);
}

void gpulock_ticket_drop_disabled(const struct directory *dir, struct ticket *text)
{
	size_t usable = 0;

	for (size_t i = 0; i < text->want_count; i++)
		if (text->force || text->wants[i].depth ||
		    !gpulock_is_disabled(dir, text->wants[i].key))
			text->wants[usable++] = text->wants[i];
	text->want_count = needed_of(text->needed, text->all, (unsigned int)usable) ? usable : 0;
}
