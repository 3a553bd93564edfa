/* SPDX-License-Identifier: MIT */
/* Anyone can write a record, so only what the kernel shows to have the lock is signalled. */
#ifndef GPULOCK_TOOLS_CANCEL_PROOF_H
#define GPULOCK_TOOLS_CANCEL_PROOF_H

#include "family.h"
#include "private.h"

/* A holder or waiter. Each family has one member at most. */
struct proof {
	struct family locker; /* has the kernel lock */
	struct family job; /* a descendant that the locker holds it for */
	struct family wrapper; /* the `gpulock run` that a keeper works for */
	uid_t uid;
	bool by_keeper; /* the locker is one */
};

/* 0; -ENOENT if it has left meanwhile; or another error, with the reason as the message. */
int proof_find(const struct directory *dir, const struct roster_entry *entry, struct proof *proof);
/* Is it the locker, the job or the wrapper? */
bool proof_names(const struct proof *proof, pid_t pid);
void proof_free(struct proof *proof);

bool is_keeper(const struct relative *process);
/* That of a keeper which encloses the caller, and so may stay for as long as the caller does. */
bool is_our_sentry(const struct relative *process);
/* Does the text of /proc/PID/fdinfo/N list an OFD write lock that begins at `start`? */
bool fdinfo_shows_lock(const char *info, int64_t start);

#endif
