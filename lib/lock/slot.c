// SPDX-License-Identifier: MIT
#include "lock/slot.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

enum {
	BLANK = 0,
	FOUND = 1,
	NO_MORE = 2,
};

struct byte_range gpulock_slot_bytes(uint32_t slot)
{
	int64_t start = HEADER_SIZE + (int64_t)slot * RECORD_SIZE;

	return (struct byte_range){ start, start + RECORD_SIZE };
}

/* A script's lock file is a PID alone. PID 1 is ignored, since every container has one. */
static void parse_bare(const struct file *file, char *text, struct record *record)
{
	const char *at = gpulock_text_trim(text);
	const struct stat *st = &file->stat;
	uint64_t pid;

	gpulock_record_unknown(record);
	if (!gpulock_text_number(&at, 10, INT32_MAX, &pid) || *at || pid <= 1 || st->st_mtime < 0 ||
	    st->st_mtime >= NEVER / SECOND ||
	    gpulock_process_started_after((pid_t)pid, st->st_mtime * SECOND + st->st_mtim.tv_nsec))
		return;
	gpulock_process_identify((pid_t)pid, &record->process);
	gpulock_proc_command((pid_t)pid, 0, record->command);
	record->keeper = (pid_t)pid;
	record->uid = gpulock_user_outside(st->st_uid);
	record->since = st->st_mtime;
	record->began.date = record->since * 1000;
}

static int read_slot(const struct file *file, uint32_t slot, struct record *record)
{
	char text[HEADER_SIZE + RECORD_SIZE + 1]; /* the extra byte tells if a slot follows */
	const char *body = text + HEADER_SIZE;
	ssize_t length = gpulock_file_read(file, text, sizeof(text), (off_t)slot * RECORD_SIZE);

	if (length < 0)
		return (int)length;
	if (!slot && length && length <= BARE_SIZE) {
		parse_bare(file, text, record);
		return FOUND;
	}
	if (!body[0] || body[0] == ' ')
		return length == sizeof(text) ? BLANK : NO_MORE;
	gpulock_record_parse(body, record);
	return FOUND;
}

int gpulock_slot_read(const struct file *file, uint32_t slot, struct record *record)
{
	int ret = read_slot(file, slot, record);

	return ret == NO_MORE ? 0 : ret;
}

int gpulock_slot_next(const struct file *file, uint32_t *slot, struct record *record)
{
	for (; *slot < MAX_HOLDERS; ++*slot) {
		int ret = read_slot(file, *slot, record);

		if (ret != BLANK)
			return ret == NO_MORE ? 0 : ret;
	}
	return 0;
}

static void blank(char *text, size_t size)
{
	memset(text, ' ', size - 1);
	text[size - 1] = '\n';
}

/* Writes the record in `text`, whose first HEADER_SIZE bytes are free, and the first line. */
static int write_slot(const struct file *file, uint32_t slot, char *text, pid_t pid)
{
	int ret;

	blank(text, HEADER_SIZE);
	if (pid)
		text[snprintf(text, HEADER_SIZE, "%d", pid)] = '\n';
	if (!slot)
		return gpulock_file_write(file, text, HEADER_SIZE + RECORD_SIZE, 0);
	/* The record goes first, so that the file never looks like a script's. */
	ret = gpulock_file_write(file, text + HEADER_SIZE, RECORD_SIZE,
				 gpulock_slot_bytes(slot).start);
	return ret ? ret : gpulock_file_write(file, text, HEADER_SIZE, 0);
}

int gpulock_slot_stamp(const struct file *file, uint32_t slot, const struct record *record)
{
	char text[HEADER_SIZE + RECORD_SIZE];

	gpulock_record_format(record, text + HEADER_SIZE);
	return write_slot(file, slot, text, record->process.pid);
}

/* A hole is blank too. Making one needs no space, and is no write to `ulimit -f`. */
static int punch_if_failed(const struct file *file, uint32_t slot, int ret)
{
	if (ret && !fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			      gpulock_slot_bytes(slot).start, RECORD_SIZE))
		return 0;
	return ret;
}

int gpulock_slot_blank(const struct file *file, uint32_t slot)
{
	char text[RECORD_SIZE];

	blank(text, sizeof(text));
	return punch_if_failed(
		file, slot,
		gpulock_file_write(file, text, sizeof(text), gpulock_slot_bytes(slot).start));
}

void gpulock_slot_set_until(const struct file *file, uint32_t slot, int64_t until)
{
	char line[UNTIL_SIZE];

	gpulock_record_format_until(until, line);
	gpulock_file_write(file, line, sizeof(line), gpulock_slot_bytes(slot).start + UNTIL_OFFSET);
}

void gpulock_slot_amend(const struct file *file, uint32_t slot, off_t offset, const char *line,
			size_t size)
{
	if (gpulock_slot_read(file, slot, &(struct record){ 0 }) > 0)
		gpulock_file_write(file, line, size, gpulock_slot_bytes(slot).start + offset);
}

static pid_t latest_other_holder(const struct file *file, uint32_t leaving)
{
	struct record record;
	int64_t since = 0;
	pid_t pid = 0;

	for (uint32_t slot = leaving ? 0 : 1; gpulock_slot_next(file, &slot, &record) > 0; slot++) {
		if (slot != leaving && record.since >= since) {
			since = record.since;
			pid = record.process.pid;
		}
	}
	return pid;
}

int gpulock_slot_erase(const struct file *file, uint32_t slot)
{
	char text[HEADER_SIZE + RECORD_SIZE];
	int ret;

	blank(text + HEADER_SIZE, RECORD_SIZE);
	ret = write_slot(file, slot, text, latest_other_holder(file, slot));
	return punch_if_failed(file, slot, ret);
}

bool gpulock_slot_lingers(const struct record *record)
{
	enum liveness liveness;

	/* The caller is not using what it has no lock on, so its own PID is left from before. */
	if (!record->process.pid || record->process.pid == getpid())
		return false;
	liveness = gpulock_process_liveness(&record->process);
	return liveness == PROCESS_RUNNING || liveness == PROCESS_STOPPED;
}

int gpulock_slot_reap_locked(const struct file *file, uint32_t slot, const struct record *record)
{
	int ret;

	if (gpulock_slot_lingers(record))
		return SLOT_LINGERS;
	ret = gpulock_slot_blank(file, slot);
	if (ret)
		return is_out_of_space(ret) ? SLOT_FREE : ret;
	return SLOT_REAPED;
}

int gpulock_slot_reap(const struct file *file, uint32_t slot, struct record *record)
{
	struct byte_range bytes = gpulock_slot_bytes(slot);
	int ret = gpulock_bytes_lock(file->fd, F_WRLCK, bytes);

	if (ret)
		return ret == -EAGAIN ? SLOT_LOCKED : ret;
	ret = gpulock_slot_read(file, slot, record);
	if (ret > 0)
		ret = gpulock_slot_reap_locked(file, slot, record);
	if (ret >= 0 && gpulock_bytes_lock(file->fd, F_UNLCK, bytes))
		return negative_errno();
	return ret;
}
