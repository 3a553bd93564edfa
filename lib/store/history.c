// SPDX-License-Identifier: MIT
#include "store/history.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lock/bytes.h"

#define TAIL_SIZE (MAX_ENTRY_LENGTH + 4096)

int gpulock_history_open(struct file *file, const struct directory *dir, enum file_kind kind,
			 uid_t uid, int access)
{
	int ret;

	gpulock_file_init(file, dir, kind, NULL, uid);
	ret = gpulock_file_open(file, S_IFREG, access);
	if (ret || gpulock_user_may_own(uid, file->stat.st_uid))
		return ret;
	gpulock_file_close(file);
	return -EEXIST;
}

int gpulock_history_open_found(struct file *file, const struct directory *dir, uid_t uid,
			       int number, int access)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", number);
	gpulock_file_init(file, dir, FILE_FOUND_HISTORY, text, uid);
	return gpulock_file_open(file, S_IFREG, access);
}

struct tail {
	bool found; /* a line that is whole */
	bool torn; /* the file does not end in a newline */
	double use;
};

/* The last line has the sum, but for any that were added while its writer was reading. */
static struct tail read_tail(const struct file *file, int64_t now)
{
	off_t start = MAX(file->stat.st_size - TAIL_SIZE, 0);
	char *text = malloc(TAIL_SIZE), *end;
	ssize_t length =
		text ? gpulock_file_read(file, text, (size_t)(file->stat.st_size - start), start)
		     : 0;
	struct tail tail = { .torn = length > 0 && text[length - 1] != '\n' };
	struct moment present = gpulock_moment_now();
	uint64_t seen = 0;

	for (end = length > 0 ? memrchr(text, '\n', (size_t)length) : NULL; end;) {
		char *before = memrchr(text, '\n', (size_t)(end - text)),
		     *line = before ? before + 1 : text;
		struct history_entry entry;

		if ((uint64_t)(start + (line - text)) < seen || (!before && start))
			break;
		*end = '\0';
		end = before;
		if (!gpulock_history_parse(line, &entry))
			continue;
		tail.use += decayed(
			tail.found ? use_of(charged_total(&entry), entry.ended - entry.started)
				   : (double)entry.use,
			now - entry.ended - gpulock_moment_jump(entry.end, present));
		seen = tail.found ? seen : entry.seen;
		tail.found = true;
	}
	free(text);
	return tail;
}

static struct tail read_tail_of(const struct directory *dir, enum file_kind kind, uid_t uid,
				int64_t now)
{
	struct tail tail = { 0 };
	struct file file;

	if (!gpulock_history_open(&file, dir, kind, uid, O_RDONLY))
		tail = read_tail(&file, now);
	gpulock_file_close(&file);
	return tail;
}

double gpulock_history_use(const struct directory *dir, uid_t uid, int64_t now)
{
	struct tail tail = read_tail_of(dir, FILE_HISTORY, uid, now);
	double use = tail.found ? tail.use : read_tail_of(dir, FILE_OLD_HISTORY, uid, now).use;

	for (int number = 0, ret = 0; ret != -ENOENT && number < MAX_FINDERS; number++) {
		struct file file;

		ret = gpulock_history_open_found(&file, dir, uid, number, O_RDONLY);
		use += ret ? 0 : read_tail(&file, now).use;
		gpulock_file_close(&file);
	}
	return use;
}

static int open_to_add(struct file *file, const struct directory *dir, uid_t uid)
{
	int ret = gpulock_history_open(file, dir, FILE_HISTORY, uid, O_RDWR | O_APPEND);

	if (ret == -ENOENT || (ret == -EEXIST && gpulock_file_unlink(file)))
		ret = gpulock_file_create_private(file, O_RDWR | O_APPEND);
	/* Another job of ours may have just made it. */
	return ret == -EEXIST
		       ? gpulock_history_open(file, dir, FILE_HISTORY, uid, O_RDWR | O_APPEND)
		       : ret;
}

/* Under a lock, or two jobs that did it at once would replace the old file twice. */
static void rotate(struct file *file, uid_t uid)
{
	struct file old;

	gpulock_file_init(&old, file->dir, FILE_OLD_HISTORY, NULL, uid);
	if (gpulock_bytes_lock(file->fd, F_WRLCK, WHOLE_FILE) || gpulock_file_recheck(file))
		return;
	if (renameat(file->dir->fd, file->name, file->dir->fd, old.name))
		gpulock_file_unlink(file);
}

struct history_entry gpulock_history_entry(const struct record *record, struct moment end,
					   int64_t length)
{
	return (struct history_entry){ .queued = MAX(end.date - length - record->waited_ms, 0),
				       .started = MAX(end.date - length, 0),
				       .ended = end.date,
				       .filler = record->yield,
				       .label = record->label,
				       .end = end };
}

/* `tail` is as of `now`. Returns the file's new size. */
static off_t append(const struct file *file, struct history_entry *entry, struct tail tail,
		    int64_t now)
{
	struct buffer line = { 0 };
	double use = tail.use / decayed(1, now - entry->ended) +
		     use_of(charged_total(entry), entry->ended - entry->started);

	entry->use = (uint64_t)MIN(use + 0.5, 1e18);
	entry->seen = (uint64_t)file->stat.st_size;
	if (tail.torn)
		gpulock_buffer_add(&line, "\n", 1);
	gpulock_history_format(entry, &line);
	if (!line.failed &&
	    gpulock_file_may_grow_to(file->stat.st_size + 2 * (off_t)MAX_ENTRY_LENGTH))
		(void)!write(file->fd, line.data, line.length);
	free(line.data);
	return file->stat.st_size + (off_t)line.length;
}

void gpulock_history_add(const struct directory *dir, struct history_entry *entry)
{
	const uid_t uid = gpulock_user_self();
	struct file file;
	struct tail tail;

	if (open_to_add(&file, dir, uid))
		return;
	tail = read_tail(&file, entry->ended);
	if (!tail.found)
		tail.use = read_tail_of(dir, FILE_OLD_HISTORY, uid, entry->ended).use;
	if (append(&file, entry, tail, entry->ended) >= HISTORY_FILE_SIZE)
		rotate(&file, uid);
	gpulock_file_close(&file);
}

/* Opens the first of them that is the caller's, or else makes the next. */
static bool open_own_found(struct file *file, const struct directory *dir, uid_t uid)
{
	for (int number = 0; number < MAX_FINDERS; number++) {
		int ret = gpulock_history_open_found(file, dir, uid, number, O_RDWR | O_APPEND);

		if (ret == -ENOENT)
			ret = gpulock_file_create_private(file, O_RDWR | O_APPEND);
		if (!ret && file->stat.st_uid == geteuid())
			return true;
		gpulock_file_close(file);
	}
	return false;
}

void gpulock_history_add_found(const struct directory *dir, uid_t uid, struct history_entry *entry)
{
	/* Lines that are there may have ended after this one. */
	int64_t now = gpulock_clock_wall() / MILLISECOND;
	struct file file;
	struct tail tail;

	if (!open_own_found(&file, dir, uid))
		return;
	tail = read_tail(&file, now);
	if (file.stat.st_size >= FOUND_FILE_SIZE && !ftruncate(file.fd, 0))
		file.stat.st_size = 0;
	append(&file, entry, tail, now);
	gpulock_file_close(&file);
}
