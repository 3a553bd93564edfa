// SPDX-License-Identifier: MIT
/* Which processes are a reservation's, and which of those are at work on it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cancel/proof.h"
#include "reserve/reserve.h"

/* Is there a keeper above it, below `top`, other than one that the caller too is under? */
static bool is_in_other_job(pid_t pid, pid_t top)
{
	struct relative above;

	for (int left = MOST_GENERATIONS; left && pid != top && !relative_identify(&above, pid);
	     left--) {
		if (is_keeper(&above) && !gpulock_proc_is_ancestor(pid))
			return true;
		pid = above.stat.parent;
	}
	return false;
}

bool owner_has(pid_t owner, pid_t pid)
{
	return pid == owner ||
	       (gpulock_proc_descends_from(pid, owner) && !is_in_other_job(pid, owner));
}

bool reservation_has(const struct job *job, pid_t pid)
{
	const struct process *owner = &job->options->owner;

	/* If the owner is still there afterwards, that PID was its own. */
	return gpulock_job_carries(pid, job->reservation) > 0 ||
	       (owner->pid && owner_has(owner->pid, pid) &&
		gpulock_process_liveness(owner) != PROCESS_GONE);
}

/* It was identified first, so a later owner of its PID is never signalled in its place. */
static bool is_member(const struct job *job, const struct relative *process)
{
	return !process->has_ended && process->stat.parent != getpid() &&
	       reservation_has(job, process->pid);
}

void reservation_find(const struct job *job, struct family *found)
{
	struct relative process;
	struct listing proc;

	if (gpulock_listing_open(&proc, AT_FDCWD, "/proc"))
		return;
	while (gpulock_listing_next(&proc)) {
		if (proc.number == getpid() || relative_identify(&process, proc.number) ||
		    !is_member(job, &process) || family_add(found, &process) ||
		    !may_compute(&process))
			continue;
		found->members[found->count - 1] = found->members[0];
		found->members[0] = process;
	}
	gpulock_listing_close(&proc);
}

static bool is_nested_in(const struct file_lock *inner, const struct gpulock_lock *lock)
{
	struct path path;

	for (int i = 0; inner->kind == FILE_LOCK && i < gpulock_lock_count(lock); i++) {
		private_lock_path(lock, (size_t)i, &path);
		if (!strcmp(gpulock_key_name(inner->key), gpulock_lock_id(lock, i)) &&
		    (inner->key[0] == KEY_NAMED) == !!lock->name[0] &&
		    gpulock_path_step_in(&inner->record.path, &path))
			return true;
	}
	return false;
}

/* These would keep the devices held after a release. A keeper's job comes with it. */
static void find_nested(const struct job *job, const struct gpulock_lock *lock, struct family *work)
{
	struct file_locks locks = { 0 };
	struct family jobs = { 0 };

	file_locks_find(&lock->hold->dir, &locks);
	for_each_lock (inner, &locks)
		if (is_nested_in(inner, lock) && is_member(job, &inner->process))
			family_add(is_keeper(&inner->process) ? &jobs : work, &inner->process);
	if (jobs.count)
		family_update(&jobs);
	for_each_member (process, &jobs)
		family_add(work, process);
	/* A reservation within this one gives its own processes their TERM. */
	for_each_lock (inner, &locks)
		if (inner->record.reserved && family_member(&jobs, inner->process.pid))
			for_each_member (process, work)
				process->had_term |=
					gpulock_job_carries(process->pid, inner->record.reserved) >
					0;
	family_free(&jobs);
	free(locks.locks);
}

void reservation_find_work(const struct job *job, const struct gpulock_lock *lock,
			   const struct family *offspring, struct family *work)
{
	struct family all = { 0 };

	reservation_find(job, &all);
	for_each_member (process, offspring)
		if (!is_in_other_job(process->pid, job->options->owner.pid))
			family_add(&all, process);
	if (!lock->name[0])
		workers_add(lock, &all, work);
	family_free(&all);
	find_nested(job, lock, work);
}
