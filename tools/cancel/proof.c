// SPDX-License-Identifier: MIT
#include "cancel/proof.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "command.h"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A line of fdinfo reads "lock:	1: OFDLCK ADVISORY  WRITE -1 00:1a:1234 16 1039". */
bool fdinfo_shows_lock(const char *info, int64_t start)
{
	char expected[24], found[24];

	snprintf(expected, sizeof(expected), "%" PRId64, start);
	while ((info = gpulock_text_field(info, "lock:")))
		if (sscanf(info, "%*s OFDLCK %*s WRITE %*s %*s %23s", found) == 1 &&
		    !strcmp(found, expected))
			return true;
	return false;
}

/* 1, 0 or a negative errno. */
static int has_lock(const struct relative *process, const struct stat *file, int64_t start)
{
	struct listing descriptors;
	int ret = gpulock_listing_open(&descriptors, process->fd, "fd");

	if (ret)
		return ret;
	while (!ret && gpulock_listing_next(&descriptors)) {
		char path[32], info[4096];
		struct stat target;

		snprintf(path, sizeof(path), "fdinfo/%d", descriptors.number);
		ret = gpulock_read_file(process->fd, path, info, sizeof(info)) > 0 &&
		      fdinfo_shows_lock(info, start) &&
		      !fstatat(descriptors.fd, descriptors.name, &target, 0) &&
		      is_same_file(&target, file);
	}
	gpulock_listing_close(&descriptors);
	return ret;
}

static int find_locker(const struct directory *dir, const struct roster_entry *entry, pid_t pid,
		       struct proof *proof)
{
	struct stat file, owner;
	int64_t offset;
	int ret = private_find_lock(dir, entry, &file, &offset);

	if (ret)
		return ret;
	ret = family_add(&proof->locker, pid);
	if (!ret && !fstat(proof->locker.members->fd, &owner)) {
		proof->uid = gpulock_user_outside(owner.st_uid);
		ret = has_lock(proof->locker.members, &file, offset);
	}
	if (ret > 0)
		return 0;
	if (private_find_lock(dir, entry, &file, &offset) == -ENOENT)
		return -ENOENT;
	if (ret == -EACCES || ret == -EPERM)
		return failure(EPERM, "it belongs to another user");
	return failure(ESRCH, "nothing shows that this process has the lock");
}

static bool is_called(const struct relative *process, const char *line)
{
	char name[32];

	return gpulock_read_file(process->fd, "comm", name, sizeof(name)) > 0 &&
	       !strcmp(name, line);
}

bool is_keeper(const struct relative *process)
{
	return is_called(process, KEEPER_NAME "\n");
}

bool is_our_sentry(const struct relative *process)
{
	return is_called(process, "lock-sentry\n") &&
	       gpulock_proc_is_ancestor(process->stat.parent);
}

/* Once the wrapper is gone, the keeper's parent is some other program. */
static void find_wrapper(struct proof *proof)
{
	const struct relative *keeper = proof->locker.members;
	struct stat own, parents;

	if (!family_add(&proof->wrapper, keeper->stat.parent) &&
	    (fstatat(keeper->fd, "exe", &own, 0) ||
	     fstatat(proof->wrapper.members->fd, "exe", &parents, 0) ||
	     !is_same_file(&own, &parents)))
		family_free(&proof->wrapper);
}

static int find_job(pid_t pid, struct proof *proof)
{
	pid_t ancestors[64];
	size_t count;

	if (family_add(&proof->job, pid))
		return failure(ESRCH, "it has ended, but pid %d keeps its lock",
			       proof->locker.members->pid);
	count = gpulock_proc_ancestors(pid, ancestors, COUNT_OF(ancestors));
	/* If both are still there, those PIDs were theirs. */
	for (size_t i = 0; i < count; i++)
		if (ancestors[i] == proof->locker.members->pid &&
		    !relative_is_gone(proof->job.members) &&
		    !relative_is_gone(proof->locker.members))
			return 0;
	return failure(ESRCH, "it does not descend from pid %d, which has the lock",
		       proof->locker.members->pid);
}

int proof_find(const struct directory *dir, const struct roster_entry *entry, struct proof *proof)
{
	pid_t locker = entry->waiter || !entry->keeper ? entry->pid : entry->keeper;
	int ret;

	*proof = (struct proof){ .uid = entry->record.uid };
	if (!locker)
		return failure(ESRCH, "it is in another PID namespace");
	if (entry->lingering)
		return failure(ESRCH, "it holds by its record alone, which proves nothing");
	ret = find_locker(dir, entry, locker, proof);
	if (ret || entry->waiter)
		return ret;
	if (locker != entry->pid)
		ret = find_job(entry->pid, proof);
	proof->by_keeper = is_keeper(proof->locker.members);
	if (!proof->by_keeper)
		return ret;
	/* A keeper's job is all that descends from it, whichever process the record names. */
	if (ret)
		family_free(&proof->job);
	find_wrapper(proof);
	return 0;
}

static bool is_member(const struct family *family, pid_t pid)
{
	return family->count && family->members->pid == pid;
}

bool proof_names(const struct proof *proof, pid_t pid)
{
	return is_member(&proof->locker, pid) || is_member(&proof->job, pid) ||
	       is_member(&proof->wrapper, pid);
}

void proof_free(struct proof *proof)
{
	family_free(&proof->locker);
	family_free(&proof->job);
	family_free(&proof->wrapper);
}
