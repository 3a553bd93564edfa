// SPDX-License-Identifier: MIT
#include "lock/claim.h"

#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "lock/disabled.h"
#include "lock/mark.h"
#include "lock/slot.h"
#include "lock/tidy.h"

void gpulock_claim_init(struct claim *claim, const struct directory *dir, const char *key)
{
	*claim = (struct claim){ 0 };
	memcpy(claim->scope.key, key, strnlen(key, KEY_SIZE - 1));
	gpulock_file_init(&claim->file, dir, FILE_LOCK, key, 0);
	for (size_t i = 0; i < MAX_DEPTH; i++)
		claim->bells[i] = -1;
}

void gpulock_claim_path(const struct claim *claim, struct path *path)
{
	*path = claim->scope.within;
	path->steps[path->depth++] = (struct step){ claim->slot, claim->weight };
}

static void watch_holders(const struct claim *claim, const struct occupancy *occupancy,
			  struct watch *watch)
{
	/* An exclusive request waits for all to leave, so any one will do to start with. */
	bool one_is_enough = claim->weight == WEIGHT_EXCLUSIVE;

	/* The bells of another directory are out of reach. */
	watch->blind |= occupancy->elsewhere;

	for (uint32_t slot = 0; slot < occupancy->extent; slot++) {
		struct file bell;

		/* A weightless sharer's leaving makes no room for a fraction. */
		if (occupancy->slots[slot] < (one_is_enough ? 1 : 2))
			continue;
		gpulock_file_init(&bell, claim->file.dir, FILE_SLOT_BELL, claim->scope.key, slot);
		gpulock_watch_bell(watch, &bell);
		if (one_is_enough)
			break;
	}
}

void gpulock_claim_watch_all(const struct claim *claim, const struct occupancy *occupancy,
			     struct watch *watch)
{
	for (uint32_t slot = 0; slot < occupancy->extent; slot++) {
		struct file bell;

		if (!occupancy->slots[slot])
			continue;
		gpulock_file_init(&bell, claim->file.dir, FILE_SLOT_BELL, claim->scope.key, slot);
		gpulock_watch_extra(watch, &bell);
	}
}

void gpulock_claim_rewind(struct claim *claim)
{
	const struct path *within = &claim->scope.within;

	/* Above the ancestors' slots, whose bells we keep open too. */
	claim->slot = within->depth ? within->steps[within->depth - 1].slot + 1 : 0;
	claim->slot = MAX(claim->slot, claim->occupied);
}

int gpulock_claim_look(struct claim *claim, struct occupancy *occupancy, struct watch *watch)
{
	int ret = gpulock_mark_read_holders(claim->file.dir, gpulock_scope_id(&claim->scope),
					    occupancy);

	if (ret)
		return ret;
	if (!fill_admits(occupancy->fill, claim->weight)) {
		if (watch)
			watch_holders(claim, occupancy, watch);
		claim->occupied = 0;
		return -EBUSY;
	}
	gpulock_claim_rewind(claim);
	while (occupancy_at(occupancy, claim->slot))
		claim->slot++;
	return 0;
}

static int lock_slot(struct claim *claim)
{
	bool alone = claim->weight == WEIGHT_EXCLUSIVE && !claim->scope.within.depth;

	for (; claim->slot < MAX_HOLDERS; claim->slot++) {
		int ret = gpulock_bytes_lock(claim->file.fd, F_WRLCK,
					     gpulock_slot_bytes(claim->slot));

		if (ret != -EAGAIN || alone)
			return ret;
		/* The next slot is no use if it is the whole file that is locked. */
		ret = gpulock_bytes_find(claim->file.fd, (struct byte_range){ 0, HEADER_SIZE },
					 NULL);
		if (ret)
			return ret < 0 ? ret : -EAGAIN;
	}
	return failure(EUSERS, "%s already has %d holders, which is the limit",
		       gpulock_key_name(claim->scope.key), MAX_HOLDERS);
}

/* Without a bell the lock is as safe, and waiters look again by themselves. */
void gpulock_claim_open_bells(struct claim *claim)
{
	struct path path;

	gpulock_claim_path(claim, &path);
	for (unsigned int i = 0; i < path.depth; i++) {
		struct file bell;

		gpulock_file_init(&bell, claim->file.dir, FILE_SLOT_BELL, claim->scope.key,
				  path.steps[i].slot);
		gpulock_bell_open(&bell);
		claim->bells[i] = bell.fd;
	}
}

/* Marks our slot and our ancestors', and only then sees who else is there. */
static int mark(struct claim *claim, struct occupancy *occupancy)
{
	const struct directory *dir = claim->file.dir;
	struct path path;
	int ret;

	gpulock_claim_path(claim, &path);
	gpulock_claim_open_bells(claim);
	ret = gpulock_mark_holder(dir, claim->scope.key, &path);
	if (ret)
		return ret;
	/* If the ancestor is still here now that we have its marks, nobody took its place. */
	ret = path.depth > 1 ? gpulock_mark_is_granted(dir, &claim->scope, claim->grant) : 1;
	if (ret <= 0)
		return ret ? ret : -EAGAIN;
	return gpulock_mark_read_holders(dir, gpulock_scope_id(&claim->scope), occupancy);
}

/* Our own slot is locked already. */
static int reap_slot(const struct claim *claim, uint32_t slot, struct record *record)
{
	int ret = slot == claim->slot ? gpulock_slot_reap_locked(&claim->file, slot, record)
				      : gpulock_slot_reap(&claim->file, slot, record);

	if (ret != SLOT_REAPED)
		return ret;
	if (claim->on_stale)
		claim->on_stale(claim->file.dir, claim->scope.key, record);
	return SLOT_FREE;
}

/* Clears stale records, and adds the others to the occupancy. Returns how many of those linger. */
static int add_records(struct claim *claim, struct occupancy *occupancy, struct watch *watch)
{
	struct record record;
	int lingering = 0, ret;

	for (uint32_t slot = 0; (ret = gpulock_slot_next(&claim->file, &slot, &record)) > 0;
	     slot++) {
		const struct step *step;

		ret = reap_slot(claim, slot, &record);
		if (ret < 0)
			break;
		/* Even if it belongs to another scope, it must not be written over. */
		if (ret == SLOT_LINGERS && slot == claim->slot)
			claim->occupied = slot + 1;
		step = gpulock_path_step_in(&record.path, &claim->scope.within);
		if (ret == SLOT_FREE || !step)
			continue;
		gpulock_occupancy_add(occupancy, *step);
		if (ret == SLOT_LINGERS) {
			gpulock_watch_process(watch, record.process.pid);
			lingering++;
		}
	}
	return ret ? ret : lingering;
}

/* Decides whether we fit, given the marks in `occupancy` and the records that are not stale. */
static int reap(struct claim *claim, struct occupancy *occupancy, struct watch *watch)
{
	int lingering = add_records(claim, occupancy, watch), ret;

	if (lingering < 0)
		return lingering;
	if (fill_admits(occupancy->fill, claim->weight)) {
		/* Two in one slot would be counted as one. */
		if (occupancy_at(occupancy, claim->slot))
			claim->occupied = claim->slot + 1;
		return claim->occupied > claim->slot ? -EAGAIN : 0;
	}
	claim->occupied = 0;
	if (!lingering)
		return -EAGAIN;

	/* Only holders that have marks have bells. Our own we are about to ring. */
	ret = gpulock_mark_read_holders(claim->file.dir, gpulock_scope_id(&claim->scope),
					occupancy);
	if (ret)
		return ret;
	occupancy->slots[claim->slot] = 0;
	watch_holders(claim, occupancy, watch);
	return -EBUSY;
}

int gpulock_claim_restamp(struct claim *claim, struct record *record)
{
	int ret;

	/* Even a write that fails may leave enough of the record to count. */
	claim->stamped = true;
	gpulock_claim_path(claim, &record->path);
	ret = gpulock_slot_stamp(&claim->file, claim->slot, record);
	if (!is_out_of_space(ret))
		return ret;
	gpulock_bytes_lock(claim->file.fd, F_WRLCK, gpulock_slot_bytes(IN_LIEU_OF(claim->slot)));
	/* A dead holder's record would pass for ours. */
	if (ret == -EFBIG)
		gpulock_slot_blank(&claim->file, claim->slot);
	return ret;
}

int gpulock_claim_take(struct claim *claim, struct record *record, struct watch *watch)
{
	struct occupancy occupancy;
	int ret;

	/* 1. Create the lock file, or open the one that is there. */
	ret = gpulock_file_create(&claim->file, S_IFREG);
	if (ret)
		return ret;
	/* 2. Lock a slot in it. */
	ret = lock_slot(claim);
	if (ret)
		return ret;
	/* 3. Re-check: it may have been unlinked before we locked it. Marks cover a later one. */
	ret = gpulock_file_recheck(&claim->file);
	if (!ret)
		ret = mark(claim, &occupancy);
	if (ret)
		return ret;
	/* `disable` makes its marker and then reads the marks, so one of us sees the other. */
	if (!claim->force &&
	    is_disabled_at(claim->file.dir, claim->scope.key, claim->scope.within.depth))
		return -EAGAIN;

	/* 4. Reap the records of processes that are gone, and count the rest. */
	ret = reap(claim, &occupancy, watch);
	if (ret)
		return ret;
	/* 5. Stamp it. On a full disk the slot's lock and the mark have to do. */
	ret = gpulock_claim_restamp(claim, record);
	return is_out_of_space(ret) ? 0 : ret;
}

void gpulock_claim_forget(struct claim *claim)
{
	gpulock_file_close(&claim->file);
	for (size_t i = 0; i < MAX_DEPTH; i++)
		gpulock_fd_close(&claim->bells[i]);
	claim->stamped = false;
}

/* Leaves nothing of ours in the file that could keep anyone out, and removes it if it is unused. */
static int vacate(struct claim *claim)
{
	int ret = claim->stamped ? gpulock_slot_erase(&claim->file, claim->slot) : 0, unlocked;

	unlocked = gpulock_bytes_lock(claim->file.fd, F_UNLCK, WHOLE_FILE);
	gpulock_tidy_lock(&claim->file, claim->scope.key, claim->slot, false);
	gpulock_file_unlock(&claim->file);
	return ret ? ret : unlocked;
}

int gpulock_claim_drop(struct claim *claims, size_t count)
{
	int ret = gpulock_mark_clear_holder(claims->file.dir);

	for (struct claim *claim = claims; claim < claims + count; claim++) {
		int vacated = claim->file.fd < 0 ? 0 : vacate(claim);

		ret = ret ? ret : vacated;
	}
	/* Last, so that a waiter that wakes finds every key free. */
	for (struct claim *claim = claims; claim < claims + count; claim++)
		gpulock_claim_forget(claim);
	return ret;
}
