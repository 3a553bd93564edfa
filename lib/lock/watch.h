/* SPDX-License-Identifier: MIT */
/*
 * Sleeping until someone leaves. F_OFD_SETLKW has no timeout and waits for one file, so each
 * holder and waiter keeps a bell instead: a FIFO that it has open for writing.
 * When it leaves or dies, those who watch the bell get POLLHUP, whatever their user or namespace.
 */
#ifndef GPULOCK_LOCK_WATCH_H
#define GPULOCK_LOCK_WATCH_H

#include <poll.h>
#include <signal.h>

#include "lock/file.h"

/* Opens a bell as its owner, replacing junk if it may. */
int gpulock_bell_open(struct file *bell);
/* Is anyone still watching it? A new owner would erase the POLLHUP that they have yet to see. */
bool gpulock_bell_is_watched(struct file *bell);

/* Wakes a waiter, which listens to its own bell for bytes. */
void gpulock_bell_nudge(struct file *bell);

#define MAX_EXTRAS 96
#define MAX_WATCHED (MAX_KEYS + 32 + MAX_EXTRAS)

/* What one sleep waits for. Starts zeroed. */
struct watch {
	bool blind; /* something in the way cannot be watched, so look again soon */
	bool quiet; /* the last sleep ran its full time */
	bool nudged; /* it ended with a nudge */
	size_t count, extras;
	struct pollfd fds[MAX_WATCHED + 2]; /* the last two are for cancelling and nudging */
	uint64_t bells[MAX_WATCHED]; /* hashes of names, so that none is opened twice */
};

/* `bell` is only named. Check afterwards that its owner is still the one in the way. */
void gpulock_watch_bell(struct watch *watch, struct file *bell);
/* The same, but if it cannot be watched the watch does not become `blind`. */
void gpulock_watch_extra(struct watch *watch, struct file *bell);
void gpulock_watch_process(struct watch *watch, pid_t pid);
void gpulock_watch_clear(struct watch *watch);

/* Returns 0 once woken or at `until`, -EINTR, -ECANCELED or an error. `mask` may be NULL. */
int gpulock_watch_sleep(struct watch *watch, int cancel_fd, int own_bell, int64_t until,
			const sigset_t *mask);

#endif
