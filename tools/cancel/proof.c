// SPDX-License-Identifier: MIT
#include "cancel/proof.h"

#include <errno.h>
#include <string.h>

#include "command.h"

bool is_same_job(const struct record *one, const struct record *other)
{
	return one->process.pid == other->process.pid &&
	       one->process.start == other->process.start &&
	       one->process.pid_ns == other->process.pid_ns && one->keeper == other->keeper &&
	       !strcmp(one->label, other->label);
}

static bool is_called(const struct relative *process, const char *name)
{
	char room[NAME_IN_PROC_SIZE];

	return !strcmp(relative_name(process, room), name);
}

bool is_keeper(const struct relative *process)
{
	return is_called(process, KEEPER_NAME);
}

bool is_our_sentry(const struct relative *process)
{
	return is_called(process, SENTRY_NAME) && gpulock_proc_is_ancestor(process->stat.parent);
}

/* The record is read under the lock, as the slot may have changed hands since the roster. */
static bool is_lock_of(const struct file_lock *lock, const struct roster_entry *entry)
{
	if (entry->waiter)
		return lock->kind == FILE_TICKET && lock->seat == SEAT_OF(entry->order);
	return lock->kind == FILE_LOCK && !strcmp(lock->key, entry->key) &&
	       is_same_job(&lock->record, &entry->record);
}

static const struct file_lock *lock_of(const struct file_locks *list,
				       const struct roster_entry *entry, pid_t pid)
{
	for_each_lock (lock, list)
		if (lock->process.pid == pid && is_lock_of(lock, entry))
			return lock;
	return NULL;
}

static bool have_same(const struct relative *one, const struct relative *other, const char *file)
{
	char first[1024], second[1024];

	relative_read(one, file, first, sizeof(first));
	relative_read(other, file, second, sizeof(second));
	return first[0] && !memcmp(first, second, sizeof(first));
}

/* A wrapper of release 1.1 has no copy of the lock. Only a fork has the same addresses in auxv. */
static bool is_gpulock_that_forked(const struct relative *parent, const struct relative *child)
{
	return is_called(parent, "gpulock") && have_same(parent, child, "auxv") &&
	       have_same(parent, child, "cmdline");
}

/* Once the wrapper is gone, the keeper's parent is some other program, perhaps an enclosing run. */
static void find_wrapper(const struct file_locks *list, const struct roster_entry *entry,
			 struct proof *proof)
{
	const struct file_lock *copy = lock_of(list, entry, proof->locker.stat.parent);
	struct relative parent;

	if (copy)
		proof->wrapper = copy->process;
	else if (!relative_identify(&parent, proof->locker.stat.parent) &&
		 is_gpulock_that_forked(&parent, &proof->locker))
		proof->wrapper = parent;
}

static int find_job(pid_t pid, struct proof *proof)
{
	struct relative job;

	if (relative_identify(&job, pid))
		return failure(ESRCH, "it has ended, but pid %d keeps its lock", proof->locker.pid);
	/* If both are still there afterwards, those PIDs were theirs. */
	if (gpulock_proc_descends_from(pid, proof->locker.pid) && !relative_is_gone(&job) &&
	    !relative_is_gone(&proof->locker)) {
		proof->job = job;
		return 0;
	}
	return failure(ESRCH, "it does not descend from pid %d, which has the lock",
		       proof->locker.pid);
}

static int find_roots(const struct file_locks *list, const struct roster_entry *entry,
		      struct proof *proof)
{
	int error;

	if (entry->waiter && !is_keeper(&proof->locker))
		return family_add(&proof->roots, &proof->locker);
	error = proof->locker.pid == entry->pid ? 0 : find_job(entry->pid, proof);
	/* A keeper's job is all that descends from it, whichever process the record names. */
	if (is_keeper(&proof->locker)) {
		if (entry->record.reserved)
			proof->job.pid = entry->pid;
		find_wrapper(list, entry, proof);
		return family_add(&proof->roots, &proof->locker);
	}
	/* A wrapper that took over keeps its name if it has children that are not the job's. */
	if (proof->job.pid && is_called(&proof->locker, "gpulock"))
		proof->wrapper = proof->locker;
	return error ? error
		     : family_add(&proof->roots, proof->job.pid ? &proof->job : &proof->locker);
}

/* With the keeper gone, the job is whatever has inherited its lock. */
static int find_heirs(const struct file_locks *list, const struct roster_entry *entry,
		      struct proof *proof)
{
	int error = 0;

	for_each_lock (lock, list) {
		if (error || !lock->is_inherited || !is_lock_of(lock, entry))
			continue;
		if (!proof->roots.count)
			proof->uid = lock->uid;
		error = family_add(&proof->roots, &lock->process);
	}
	/* `status` still gives the command's PID when only a daemon of the job is left. */
	if (family_member(&proof->roots, entry->pid) ||
	    relative_identify(&(struct relative){ 0 }, entry->pid) == -ESRCH)
		proof->job.pid = entry->pid;
	return error;
}

static int explain(const struct roster_entry *entry, pid_t pid)
{
	if (!pid)
		return failure(ESRCH, "it is in another PID namespace");
	if (entry->lingering)
		return failure(ESRCH, "it holds by its record alone, which proves nothing");
	if (kill(pid, 0) && errno == EPERM)
		return failure(EPERM, "it belongs to another user");
	return failure(ESRCH, "nothing shows that this process has the lock");
}

int proof_find(const struct file_locks *list, const struct roster_entry *entry, struct proof *proof)
{
	bool has_keeper = !entry->waiter && entry->record.keeper != entry->record.process.pid;
	pid_t locker = has_keeper ? entry->keeper : entry->pid;
	const struct file_lock *lock = lock_of(list, entry, locker);
	int error;

	*proof = (struct proof){ 0 };
	if (lock) {
		proof->locker = lock->process;
		proof->uid = lock->uid;
		return find_roots(list, entry, proof);
	}
	error = has_keeper ? find_heirs(list, entry, proof) : 0;
	return error || proof->roots.count ? error
					   : explain(entry, entry->pid ? entry->pid : locker);
}

bool proof_names(const struct proof *proof, pid_t pid)
{
	return pid == proof->locker.pid || pid == proof->job.pid || pid == proof->wrapper.pid;
}

/* The record in a lock file that was deleted can still be read through whoever has that open. */
static int add_deleted(struct roster *roster, const struct file_lock *lock)
{
	struct roster_entry entry = { .record = lock->record };

	memcpy(entry.key, lock->key, sizeof(entry.key));
	for (size_t i = 0; i < roster->holder_count; i++) {
		struct roster_entry *known = &roster->holders[i];

		if (strcmp(known->key, entry.key))
			continue;
		if (known->record.process.pid
			    ? is_same_job(&known->record, &entry.record)
			    : known->record.path.steps[0].slot == entry.record.path.steps[0].slot) {
			known->record = entry.record;
			return 0;
		}
	}
	return array_append(roster->holders, roster->holder_count, entry);
}

int roster_complete(struct roster *roster, const struct file_locks *list)
{
	int error = 0;

	for_each_lock (lock, list)
		if (!error && lock->kind == FILE_LOCK && lock->is_deleted)
			error = add_deleted(roster, lock);
	if (!error)
		gpulock_roster_locate(roster);
	return error;
}
