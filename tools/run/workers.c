// SPDX-License-Identifier: MIT
/* Workers: what a command leaves behind with a GPU open. All are the keeper's descendants. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/listing.h"
#include "base/proc.h"
#include "monitor/scan.h"
#include "run/run.h"

#define RECHECK_MS 1000
#define MOST_STEPS 4096 /* reused PIDs could lead round in a circle */

bool worker_await(pid_t pid)
{
	/* Without pidfds, this just sleeps. */
	struct pollfd ended = { .fd = gpulock_proc_pidfd(pid), .events = POLLIN };
	bool has_ended = ended.fd == -ESRCH || poll(&ended, 1, RECHECK_MS) > 0;

	if (ended.fd >= 0)
		close(ended.fd);
	return has_ended;
}

static bool is_descendant(pid_t pid)
{
	const pid_t self = getpid();
	struct proc_stat stat;
	pid_t at = pid;

	for (int steps = 0; at > 1 && steps < MOST_STEPS; steps++) {
		if (!gpulock_proc_stat(at, &stat))
			at = stat.parent;
		else if (at != pid)
			at = pid; /* an ancestor has just ended, so there is a new one */
		else
			return false;
		if (at == self)
			return true;
	}
	return false;
}

/* A process loses its memory, then its descriptors, and only then does the driver clean up. */
static bool is_exiting(pid_t pid)
{
	char path[32], byte;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &byte, 1) < 0 && errno == ENOENT;
}

/* One that we may not look into, such as ssh-agent, does not count: it might never end. */
static bool is_worker(pid_t pid, bool was_one)
{
	struct proc_stat stat;

	if (!is_descendant(pid))
		return false;
	if (gpulock_scan_has_gpu(pid) > 0)
		return true;
	if (!is_exiting(pid) || gpulock_proc_stat(pid, &stat))
		return false;
	/* A zombie with threads is still exiting, or is a daemon whose main thread has left. */
	if (stat.state == 'Z')
		return stat.threads > 1 && !worker_await(pid) && was_one;
	return !worker_await(pid);
}

/* After `unshare -p`, /proc still numbers the processes of the old namespace. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 && atoi(self) == getpid();
}

pid_t worker_find(pid_t known)
{
	struct listing processes;
	pid_t worker = 0;

	if (known && is_worker(known, true))
		return known;
	if (!proc_is_ours() || gpulock_listing_open(&processes, AT_FDCWD, "/proc"))
		return 0;
	while (!worker && gpulock_listing_next(&processes))
		if (is_worker(processes.number, false))
			worker = processes.number;
	gpulock_listing_close(&processes);
	return worker;
}
