/* SPDX-License-Identifier: MIT */
/* Work that may hang, crash, print or start threads, done where it cannot harm the caller. */
#ifndef GPULOCK_BASE_CHILD_H
#define GPULOCK_BASE_CHILD_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* What `ps` calls such a child. */
#define CHILD_NAME "gpulock-query"

/* Returns 0, or a negative errno with the message set. */
typedef int child_fn(void *data);

/*
 * Calls `work` in a forked child, on a copy of the `size` bytes at `data`, and brings back those
 * bytes, its result and its message. The child has /dev/null for stdio, and none of the caller's
 * other descriptors but character devices.
 *
 * Without an answer, `data` is unchanged and the message blames `what`: -ETIMEDOUT at `deadline`,
 * -ECANCELED once `cancel_fd` (or -1) is readable, -EIO if the child died. A child that even
 * SIGKILL cannot end is left behind.
 */
int gpulock_child_run(const char *what, child_fn *work, void *data, size_t size, int64_t deadline,
		      int cancel_fd);

/* A child of the same kind that stays, and talks over a stream socket. */
struct child {
	pid_t pid;
	int fd;
};

/* Calls `serve` in the child, with the other end. The child dies with the thread that starts it. */
int gpulock_child_start(struct child *child, void (*serve)(void *data, int fd), void *data);
/* Closes the socket, and kills and collects the child, if there is one. */
void gpulock_child_stop(struct child *child);

#endif
