// SPDX-License-Identifier: MIT
/* What the command does with a lock that the public calls do not offer. */
#include <fcntl.h>
#include <unistd.h>

#include "lock/slot.h"
#include "lock/turns.h"
#include "private.h"

/* Above the numbers that scripts redirect to. */
#define FIRST_INHERITED 128

pid_t private_lock_fork_keeper(struct gpulock_lock *lock)
{
	struct hold *hold = lock->hold;
	pid_t pid = gpulock_hold_fork_sharing(hold);

	/* A bell rings at its last close, and nobody can ring it for a copy. */
	for (size_t i = 0; pid > 0 && i < hold->count; i++)
		for (size_t step = 0; step < MAX_DEPTH; step++)
			gpulock_fd_close(&hold->claims[i].bells[step]);
	return pid;
}

/* Called in the child for each descriptor of the library's, just before that is closed. */
static bool copy_if_lock(const void *hold, int fd)
{
	struct stat st;

	if (gpulock_hold_has_descriptor(hold, fd) && !fstat(fd, &st) && !S_ISFIFO(st.st_mode))
		for (int first = FIRST_INHERITED; first > STDERR_FILENO; first /= 2)
			if (fcntl(fd, F_DUPFD, first) >= 0)
				break;
	return false;
}

pid_t private_lock_fork_job(struct gpulock_lock *lock)
{
	pid_t pid = gpulock_fd_fork(copy_if_lock, lock->hold);

	return pid < 0 ? failure_errno("cannot start the command") : pid;
}

void private_lock_take_over(struct gpulock_lock *lock, pid_t job)
{
	struct hold *hold = lock->hold;

	for (size_t i = 0; i < hold->count; i++)
		if (hold->claims[i].stamped)
			gpulock_claim_open_bells(&hold->claims[i]);
	if (job)
		private_lock_set_job(lock, job);
}

void private_lock_finish_release(struct gpulock_lock *lock)
{
	/* So that no record is erased, as it may be the next holder's. */
	for (size_t i = 0; i < lock->hold->count; i++)
		lock->hold->claims[i].stamped = false;
	gpulock_hold_drop(lock->hold);
}

int private_lock_set_job(struct gpulock_lock *lock, pid_t pid)
{
	return gpulock_hold_set_pid(lock->hold, pid, false);
}

void private_lock_witness(const struct gpulock_lock *lock)
{
	gpulock_hold_witness(lock->hold, SIGHTING_MS);
}

static const struct claim *claim_at(const struct gpulock_lock *lock, size_t index)
{
	const struct claim *claim = lock->hold->claims;

	while (!claim->stamped || index--)
		claim++;
	return claim;
}

void private_lock_path(const struct gpulock_lock *lock, size_t index, struct path *path)
{
	gpulock_claim_path(claim_at(lock, index), path);
}

void private_lock_set_idle(const struct gpulock_lock *lock, size_t index, int64_t since)
{
	const struct claim *claim = claim_at(lock, index);
	char line[IDLE_SIZE];

	gpulock_record_format_idle(since, line);
	gpulock_slot_amend(&claim->file, claim->slot, IDLE_OFFSET, line, sizeof(line));
}

uint64_t private_lock_reserve(struct gpulock_lock *lock, const char *token)
{
	struct token_entry entry = { 0 };

	gpulock_token_last(token, &entry);
	return lock->hold->record.reserved = gpulock_token_digest(entry.grant);
}

void private_lock_set_limit(struct gpulock_lock *lock, int64_t limit_ms)
{
	struct hold *hold = lock->hold;

	hold->record.ends_ms = hold->record.began.date + limit_ms;
	gpulock_hold_restamp(hold);
}

bool private_lock_is_wanted_elsewhere(const struct gpulock_lock *lock)
{
	const struct hold *hold = lock->hold;

	for_each_held (claim, hold)
		if (gpulock_turn_is_elsewhere(&hold->dir, gpulock_scope_id(&claim->scope), NEVER) >
		    0)
			return true;
	return false;
}
