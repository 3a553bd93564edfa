// SPDX-License-Identifier: MIT
#include "bench/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "gpulock.h"

static void take_flock(struct held *held)
{
	held->fd = open(held->path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
	must(held->fd >= 0 && !flock(held->fd, LOCK_EX));
}

/* Create, fcntl, inode check, and nothing else. */
static void take_bare(struct held *held)
{
	struct flock whole = { .l_type = F_WRLCK };
	struct stat opened, named;

	for (;; close(held->fd)) {
		held->fd = open(held->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
		must(held->fd >= 0 && !fcntl(held->fd, F_SETLKW, &whole) &&
		     !fstat(held->fd, &opened));
		if (!stat(held->path, &named) && named.st_ino == opened.st_ino)
			return;
	}
}

static bool owner_is_dead(const char *path)
{
	char text[16];

	return gpulock_read_file(AT_FDCWD, path, text, sizeof(text)) > 0 &&
	       kill((pid_t)strtol(text, NULL, 10), 0) && errno == ESRCH;
}

static void take_polled(struct held *held)
{
	while ((held->fd = open(held->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0) {
		must(errno == EEXIST);
		if (owner_is_dead(held->path))
			unlink(held->path);
		else
			sleep_for(POLL_PERIOD);
	}
	must(dprintf(held->fd, "%d\n", getpid()) > 0);
}

void take(struct held *held, enum subject subject, int device)
{
	static const struct {
		const char *suffix;
		void (*take)(struct held *held);
	} baselines[] = {
		[FLOCK] = { "flock", take_flock },
		[BARE] = { "bare", take_bare },
		[POLLED] = { "polled", take_polled },
	};

	held->subject = subject;
	if (subject == OURS) {
		must(!device_lock(device, &held->lock));
		return;
	}
	must(subject < COUNT_OF(baselines) && baselines[subject].take);
	snprintf(held->path, sizeof(held->path), "%c.%s", 'a' + device, baselines[subject].suffix);
	baselines[subject].take(held);
}

void give(struct held *held)
{
	if (held->subject == OURS) {
		must(!device_unlock(held->lock));
		return;
	}
	if (held->subject != FLOCK)
		unlink(held->path);
	close(held->fd);
}
