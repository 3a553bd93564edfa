/* SPDX-License-Identifier: MIT */
/*
 * Descriptors that a forked child must not keep. An inherited copy would hold a dead parent's lock,
 * so every descriptor opened here is closed in the child. Closed, never unlocked: the lock belongs
 * to the open file, which the parent still uses.
 */
#ifndef GPULOCK_BASE_FD_H
#define GPULOCK_BASE_FD_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Like openat(), with O_CLOEXEC. Never 0 to 2, where a stray printf() would land. */
int gpulock_fd_open(int dir, const char *name, int flags, mode_t mode);
/* Closes any descriptor and sets *fd to -1, which is harmless to close. errno is preserved. */
void gpulock_fd_close(int *fd);

/* Like fork(), but the child keeps the descriptors that pass the test. */
typedef bool fd_test_fn(const void *data, int fd);
pid_t gpulock_fd_fork(fd_test_fn *keep, const void *data);

/* Differs between a process and its forked children, whatever PID namespace they are in. */
uint64_t gpulock_fd_epoch(void);

/* Guards a short use of process-wide state, and is never inherited locked. Not recursive. */
void gpulock_global_lock(void);
bool gpulock_global_trylock(void);
void gpulock_global_unlock(void);

#endif
