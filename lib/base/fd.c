// SPDX-License-Identifier: MIT
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int atfork_error;
static uint32_t forks;

/* Indexed by descriptor; guarded by the mutex. */
static bool *tracked;
static size_t tracked_size;

/* What the fork that this thread is making hands to its child. */
static _Thread_local fd_test_fn *is_kept;
static _Thread_local const void *kept_data;

static void before_fork(void)
{
	pthread_mutex_lock(&mutex);
}

static void after_fork_in_child(void)
{
	DEFER_CANCELLATION;

	for (size_t fd = 0; fd < tracked_size; fd++) {
		if (tracked[fd] && !(is_kept && is_kept(kept_data, (int)fd))) {
			close((int)fd);
			tracked[fd] = false;
		}
	}
	forks++;
	gpulock_global_unlock();
}

static void watch_forks(void)
{
	atfork_error = pthread_atfork(before_fork, gpulock_global_unlock, after_fork_in_child);
}

void gpulock_global_lock(void)
{
	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&mutex);
}

bool gpulock_global_trylock(void)
{
	return !pthread_mutex_trylock(&mutex);
}

void gpulock_global_unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

uint64_t gpulock_fd_epoch(void)
{
	pthread_once(&once, watch_forks);
	/* The PID catches a raw clone(), which runs no handlers. */
	return (uint64_t)forks << 32 | (uint32_t)getpid();
}

static bool track(int fd)
{
	if (atfork_error) {
		errno = atfork_error;
		return false;
	}
	if ((size_t)fd >= tracked_size) {
		size_t size = 2 * (size_t)fd + 64;
		bool *grown = realloc(tracked, size);

		if (!grown)
			return false;
		memset(grown + tracked_size, 0, size - tracked_size);
		tracked = grown;
		tracked_size = size;
	}
	tracked[fd] = true;
	return true;
}

static int replace(int fd, int with)
{
	int saved = errno;

	close(fd);
	errno = saved;
	return with;
}

int gpulock_fd_open(int dir, const char *name, int flags, mode_t mode)
{
	int fd;

	/* Held across the open, so that no fork sees a descriptor that is not yet tracked. */
	gpulock_global_lock();
	fd = openat(dir, name, flags | O_CLOEXEC | O_NOCTTY, mode);
	if (fd >= 0 && fd <= STDERR_FILENO)
		fd = replace(fd, fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
	if (fd >= 0 && !track(fd))
		fd = replace(fd, -1);
	gpulock_global_unlock();
	return fd;
}

void gpulock_fd_close(int *fd)
{
	if (*fd < 0)
		return;
	gpulock_global_lock();
	if ((size_t)*fd < tracked_size)
		tracked[*fd] = false;
	*fd = replace(*fd, -1);
	gpulock_global_unlock();
}

pid_t gpulock_fd_fork(fd_test_fn *keep, const void *data)
{
	pid_t pid;

	is_kept = keep;
	kept_data = data;
	pid = fork();
	is_kept = NULL;
	return pid;
}
