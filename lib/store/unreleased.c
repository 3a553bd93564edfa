// SPDX-License-Identifier: MIT
#include "store/unreleased.h"

#include <fcntl.h>

#include "lock/slot.h"
#include "store/history.h"

/* Onlookers open a lock file only for reading. */
static bool open_to_write(const struct file *lock, struct file *file)
{
	*file = *lock;
	if (!gpulock_file_open(file, S_IFREG, O_RDWR) && file->stat.st_ino != lock->stat.st_ino)
		gpulock_file_close(file);
	return file->fd >= 0;
}

void gpulock_unreleased_witness(const struct file *lock, uint32_t slot, const struct record *record,
				struct moment now)
{
	struct file file;

	if (!is_chargeable(record) || !is_same_boot(record->began, now) ||
	    record->until > now.uptime + SIGHTING_MS / 2 || !open_to_write(lock, &file))
		return;
	gpulock_slot_set_until(&file, slot, now.uptime + SIGHTING_MS);
	gpulock_file_close(&file);
}

static void charge(const struct directory *dir, const char *key, const struct record *record)
{
	const struct step *step = &record->path.steps[record->path.depth - 1];
	struct moment now = gpulock_moment_now(), end = record->began;
	int64_t until = is_same_boot(end, now) ? MIN(record->until, now.uptime) : record->until;
	int64_t length = until - end.uptime;
	struct history_entry entry;
	char program[COMMAND_SIZE];

	if (!is_chargeable(record) || length < SHORTEST_RECORDED_MS)
		return;
	end.date += gpulock_moment_jump(end, now) + length;
	end.uptime = until;
	entry = gpulock_history_entry(record, end, length);
	entry.weight = step->weight;
	if (key[0] != KEY_NAMED && record->path.depth == 1)
		entry.total = MIN(step->weight, WEIGHT_WHOLE);
	entry.ending = ENDED_UNRELEASED;
	entry.keys = key;
	entry.program = gpulock_text_program(program, sizeof(program), record->command);
	entry.pid = record->process.pid;
	gpulock_history_add_found(dir, record->uid, &entry);
}

/* Filler that outlives its keeper gives way to nobody, so it is an ordinary job from then on. */
void gpulock_unreleased_charge(const struct directory *dir, const char *key,
			       const struct record *record)
{
	int64_t uncharged = gpulock_record_uncharged(record);
	struct record part = *record;

	part.until = uncharged ? MIN(record->until, record->yield) : record->until;
	charge(dir, key, &part);
	if (part.until == record->until)
		return;
	part.began.date += uncharged;
	part.began.uptime += uncharged;
	part.until = record->until;
	part.yield = part.waited_ms = 0;
	charge(dir, key, &part);
}

void gpulock_unreleased_settle(const struct file *lock, const char *key, uint32_t slot)
{
	struct record record;
	struct file file;
	int verdict;

	if (!open_to_write(lock, &file))
		return;
	verdict = gpulock_slot_reap(&file, slot, &record);
	gpulock_file_unlock(&file);
	if (verdict == SLOT_REAPED)
		gpulock_unreleased_charge(lock->dir, key, &record);
}
