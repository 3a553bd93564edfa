// SPDX-License-Identifier: MIT
/* Processes that a request must not wait for although they hold no lock: it might wait for ever. */
#include <unistd.h>

#include "monitor/outsiders.h"
#include "monitor/scan.h"

bool gpulock_is_own(const struct requester *requester, const struct use *use)
{
	if (use->foreign)
		return false;
	if (requester->owner && (use->pid == requester->owner ||
				 gpulock_proc_descends_from(use->pid, requester->owner)))
		return true;
	/* The host's init waits for nobody, but in a container PID 1 may be the job. */
	if (use->pid == getpid() ||
	    (gpulock_proc_is_ancestor(use->pid) && (use->pid != 1 || !gpulock_scan_is_on_host())))
		return true;
	/* The workers of a pool or of a test run stay until all of them have finished. */
	return requester->is_job && !requester->strict &&
	       (gpulock_proc_descends_from(use->pid, getpid()) ||
		(use->has_library && getpgid(use->pid) == getpgrp()));
}

static bool was_holder(const struct requester *requester, pid_t pid)
{
	for (size_t i = 0; i < COUNT_OF(requester->holders); i++)
		if (requester->holders[i] == pid)
			return true;
	return false;
}

static bool is_waiter(pid_t pid)
{
	struct roster roster = { .brief = true };
	bool found = false;

	if (!gpulock_roster_read(NULL, 0, &roster))
		gpulock_roster_locate(&roster);
	for (size_t i = 0; i < roster.waiter_count; i++)
		found |= roster.waiters[i].pid == pid;
	gpulock_roster_free(&roster);
	return found;
}

/* One that keeps most of the card is waited for. Two cannot, so they never wait for each other. */
bool gpulock_takes_turns(const struct requester *requester, const struct use *use, int64_t total)
{
	if (use->foreign || requester->strict || (total != UNKNOWN && use->memory > total / 2))
		return false;
	if (requester->exclusive && use->load < BUSY_LOAD &&
	    (use->has_library || was_holder(requester, use->pid)))
		return true;
	return is_waiter(use->pid);
}

void gpulock_remember_holder(struct requester *requester, pid_t pid)
{
	if (!was_holder(requester, pid))
		requester->holders[requester->holder_count++ % COUNT_OF(requester->holders)] = pid;
}
