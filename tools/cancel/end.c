// SPDX-License-Identifier: MIT
/* Ending those that were chosen. */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "cancel/cancel.h"
#include "private.h"

#define PAUSE_MS 10
/* A keeper has to outlive its job, but any process can take its name. */
#define KEEPER_GRACE (2 * SECOND)

/* A keeper or wrapper ends by itself, but one that encloses us may be waiting for us. */
static bool is_awaited(const struct relative *process)
{
	return !relative_is_gone(process) && !gpulock_proc_is_ancestor(process->pid);
}

/* Is it still to be waited for? If it is `overdue`, it is killed. */
static bool outlasts(struct cancel *cancel, struct relative *process, bool overdue)
{
	char who[32];
	int error;

	if (process->is_spared || relative_is_gone(process) || is_our_sentry(process))
		return false;
	if (!overdue)
		return true;
	/* The kernel drops a KILL for our own PID 1, and reports success. */
	error = process->pid == 1 ? -EPERM : relative_signal(process, SIGKILL, REASON_CANCEL);
	if (!error || error == -ESRCH)
		return true;
	snprintf(who, sizeof(who), "pid %d", process->pid);
	cancel_refuse(cancel, who, strerror(-error));
	process->is_spared = true;
	return false;
}

/* A descendant has that of its job. Parents come first among the processes. */
static int64_t grace_of(struct batch *batch, size_t index)
{
	while (batch->grace_count <= index) {
		pid_t parent = batch->processes.members[batch->grace_count].stat.parent;
		int64_t grace_ms = DEFAULT_KILL_AFTER_MS;

		for (size_t i = 0; i < batch->grace_count; i++)
			if (batch->processes.members[i].pid == parent)
				grace_ms = batch->graces[i];
		if (array_append(batch->graces, batch->grace_count, grace_ms))
			return DEFAULT_KILL_AFTER_MS * MILLISECOND;
	}
	return batch->graces[index] * MILLISECOND;
}

static int64_t longest_grace(struct batch *batch)
{
	int64_t longest = 0;

	for (size_t i = 0; i < batch->chosen_count; i++)
		longest = MAX(longest, grace_of(batch, i));
	return longest;
}

static bool await_end(struct cancel *cancel, struct batch *batch)
{
	const int64_t start = gpulock_clock_now(), latest = start + longest_grace(batch);
	int64_t soonest = NEVER, keeper_time = latest + KEEPER_GRACE, now;
	int status = cancel->status;
	size_t left;

	for (size_t i = 0; i < batch->chosen_count; i++)
		soonest = MIN(soonest, start + grace_of(batch, i));
	cancel->status = 0;
	do {
		poll(NULL, 0, PAUSE_MS);
		/* One reading for both: a process that is killed unsearched hides its children. */
		now = gpulock_clock_now();
		if (now >= soonest)
			family_extend(&batch->processes);
		left = 0;
		for (size_t i = 0; i < batch->processes.count; i++) {
			struct relative *process = &batch->processes.members[i];

			if (is_keeper(process)) {
				/* It may have to hold the lock for one that cannot be killed. */
				left += !cancel->status && is_awaited(process) &&
					outlasts(cancel, process, now >= keeper_time);
			} else if (outlasts(cancel, process, now >= start + grace_of(batch, i))) {
				keeper_time = MAX(keeper_time, gpulock_clock_now() + KEEPER_GRACE);
				left++;
			}
		}
		for (size_t i = 0; i < batch->wrappers.count && now < latest + SECOND; i++)
			left += !cancel->status && is_awaited(&batch->wrappers.members[i]);
		/* One that cannot be killed may go on starting others. */
	} while (left && (!cancel->status || now < latest + SECOND));
	left = (size_t)cancel->status;
	cancel->status |= status;
	return !left;
}

bool end_batch(struct cancel *cancel, struct batch *batch, bool holders)
{
	/* A waiter may have just started its job, and passes on only a plain signal. */
	if (holders)
		family_cancel(&batch->processes, longest_grace(batch));
	else
		family_signal(&batch->processes, SIGTERM, REASON_NONE, 0);
	family_signal(&batch->processes, SIGCONT, REASON_CANCEL, 0);
	family_signal(&batch->wrappers, SIGCONT, REASON_CANCEL, 0);
	return await_end(cancel, batch);
}
