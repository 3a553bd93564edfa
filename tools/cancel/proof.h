/* SPDX-License-Identifier: MIT */
/* Anyone can write a record, so only what the kernel shows to have the lock is signalled. */
#ifndef GPULOCK_TOOLS_CANCEL_PROOF_H
#define GPULOCK_TOOLS_CANCEL_PROOF_H

#include "cancel/locks.h"

/* A holder or waiter. The PID of a process that is not known is 0. */
struct proof {
	struct family roots; /* those to be ended, with their descendants */
	struct relative locker; /* has the kernel's lock */
	struct relative job; /* a descendant that the locker holds it for */
	struct relative wrapper; /* the `gpulock run` that a keeper works for */
	uid_t uid;
};

/* Adds the holders whose lock files were deleted, and locates everyone. */
int roster_complete(struct roster *roster, const struct file_locks *list);
/* 0, or an error with the reason as the message. Either way the caller frees proof->roots. */
int proof_find(const struct file_locks *list, const struct roster_entry *entry,
	       struct proof *proof);
/* Is it one of the processes that the proof has found? */
bool proof_names(const struct proof *proof, pid_t pid);

/* Do both name the same process, with the same keeper and label? */
bool is_same_job(const struct record *one, const struct record *other);
bool is_keeper(const struct relative *process);
/* That of a keeper which encloses the caller, and so may stay for as long as the caller does. */
bool is_our_sentry(const struct relative *process);

#endif
