/* SPDX-License-Identifier: MIT */
/* Anyone can write a record, so a process is signalled only if the kernel shows that it has the
 * lock. */
#ifndef GPULOCK_TOOLS_CANCEL_PROOF_H
#define GPULOCK_TOOLS_CANCEL_PROOF_H

#include "family.h"
#include "monitor/jobs.h"

/* A holder or waiter. Each family has one member at most. */
struct proof {
	struct family locker; /* has the kernel lock */
	struct family
		job; /* another process that the locker holds it for, unless that is a keeper */
	struct family wrapper; /* the `gpulock run` that a keeper works for */
	uid_t uid;
};

/* 0; -ENOENT if it has left meanwhile; or another error, with the reason as the message. */
int proof_find(const struct directory *dir, const struct roster_entry *entry,
	       const struct record *record, const struct party *party, struct proof *proof);
void proof_free(struct proof *proof);

bool is_keeper(const struct relative *process);
/* That of a keeper which encloses the caller, and so may stay for as long as the caller does. */
bool is_our_sentry(const struct relative *process);

#endif
