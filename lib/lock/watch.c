// SPDX-License-Identifier: MIT
#include "lock/watch.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/procfs.h"
#include "format/offsets.h"

int gpulock_bell_open(struct file *bell)
{
	int ret = gpulock_file_open(bell, S_IFIFO, O_RDWR);

	if (ret == -ENOENT || (ret == -EEXIST && gpulock_file_unlink(bell)))
		ret = gpulock_file_create(bell, S_IFIFO);
	return ret;
}

bool gpulock_bell_is_watched(struct file *bell)
{
	/* Opening a FIFO to write fails unless it has a reader. Closing it rings it again. */
	bool watched = !gpulock_file_open(bell, S_IFIFO, O_WRONLY);

	gpulock_file_close(bell);
	return watched;
}

/* More than a byte, because each new watcher of a bell reads one away. */
#define NUDGE_SIZE 64

void gpulock_bell_nudge(struct file *bell)
{
	static const char bytes[NUDGE_SIZE];

	/* For reading too, or a waiter that left just now would bring SIGPIPE on the caller. */
	if (!gpulock_file_open(bell, S_IFIFO, O_RDWR))
		(void)!write(bell->fd, bytes, sizeof(bytes));
	gpulock_file_close(bell);
}

static void add(struct watch *watch, int fd, short events, uint64_t bell)
{
	if (fd < 0 || watch->count == MAX_WATCHED) {
		gpulock_fd_close(&fd);
		watch->blind = true;
		return;
	}
	watch->fds[watch->count] = (struct pollfd){ .fd = fd, .events = events };
	watch->bells[watch->count++] = bell;
}

void gpulock_watch_bell(struct watch *watch, struct file *bell)
{
	uint64_t hash = gpulock_hash(bell->name);
	char byte;

	for (size_t i = 0; i < watch->count; i++)
		if (watch->bells[i] == hash)
			return;
	/* If its owner left before we opened it, it will never ring, and read() gives 0. */
	if (!gpulock_file_open(bell, S_IFIFO, O_RDONLY) && !read(bell->fd, &byte, 1))
		gpulock_file_close(bell);
	/* POLLHUP is always reported. Not asking for POLLIN means that junk cannot wake us. */
	add(watch, bell->fd, 0, hash);
}

void gpulock_watch_extra(struct watch *watch, struct file *bell)
{
	size_t before = watch->count;
	bool blind = watch->blind;

	if (watch->extras < MAX_EXTRAS)
		gpulock_watch_bell(watch, bell);
	watch->extras += watch->count - before;
	watch->blind = blind;
}

void gpulock_watch_process(struct watch *watch, pid_t pid)
{
	add(watch, gpulock_proc_pidfd(pid), POLLIN, 0);
}

void gpulock_watch_clear(struct watch *watch)
{
	while (watch->count)
		gpulock_fd_close(&watch->fds[--watch->count].fd);
	watch->extras = 0;
	watch->blind = watch->quiet = false;
}

int gpulock_watch_sleep(struct watch *watch, int cancel_fd, int own_bell, int64_t until,
			const sigset_t *mask)
{
	struct timespec left = gpulock_clock_until(until);
	struct pollfd *cancel = &watch->fds[watch->count];
	char bytes[16 * NUDGE_SIZE];
	int ready;

	*cancel = (struct pollfd){ .fd = cancel_fd, .events = POLLIN };
	cancel[1] = (struct pollfd){ .fd = own_bell, .events = POLLIN };
	ready = ppoll(watch->fds, watch->count + 2, &left, mask);
	watch->quiet = !ready;
	watch->nudged = ready > 0 && cancel[1].revents && read(own_bell, bytes, sizeof(bytes)) > 0;
	if (ready < 0)
		return errno == EINTR ? -EINTR : failure_errno("cannot wait for the lock");
	if (cancel->revents & POLLNVAL)
		return failure(EBADF, "the cancel descriptor, %d, is not open", cancel_fd);
	return cancel->revents ? -ECANCELED : 0;
}
