// SPDX-License-Identifier: MIT
/* Ending those that were chosen. A keeper, once it is told, sends its job's TERMs itself. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "cancel/cancel.h"

#define SHORTEST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)
/* A keeper has to outlive its job, but any process can take its name. */
#define KEEPER_GRACE (2 * SECOND)

struct timing {
	struct cause cause; /* with the longest grace */
	int64_t start, shortest_grace, keeper_kill_time;
	bool failed;
};

/* A keeper or wrapper ends by itself, but one that encloses us may be waiting for us. */
static bool is_awaited(const struct relative *process)
{
	return !relative_is_gone(process) && !gpulock_proc_is_ancestor(process->pid);
}

static void kill_process(struct cancel *cancel, struct timing *timing, struct relative *process)
{
	/* The kernel drops a KILL for our own PID 1, and reports success. */
	int error = process->pid == 1 ? -EPERM : relative_signal(process, SIGKILL, timing->cause);
	char who[32];

	if (!error || error == -ESRCH)
		return;
	snprintf(who, sizeof(who), "pid %d", process->pid);
	cancel_refuse(cancel, who, strerror(-error));
	process->is_spared = timing->failed = true;
}

/* Kills those that are overdue, and returns how many are still to be waited for. */
static size_t kill_overdue(struct cancel *cancel, struct batch *batch, struct timing *timing,
			   int64_t now)
{
	size_t left = 0;

	for_each_member (process, &batch->processes) {
		int64_t kill_time = timing->start + process->grace;

		if (process->is_spared || process->has_ended || is_our_sentry(process))
			continue;
		if (is_keeper(process)) {
			/* It may have to hold the lock for a process that cannot be killed. */
			if (timing->failed || !is_awaited(process))
				continue;
			kill_time = timing->keeper_kill_time;
		} else {
			timing->keeper_kill_time =
				MAX(timing->keeper_kill_time, gpulock_clock_now() + KEEPER_GRACE);
		}
		if (now >= kill_time)
			kill_process(cancel, timing, process);
		left += !process->is_spared;
	}
	return left;
}

static void await_end(struct cancel *cancel, struct batch *batch, struct timing *timing)
{
	const int64_t latest = timing->start + timing->cause.grace + SECOND;
	int64_t now = timing->start;
	size_t left;

	do {
		int64_t pause = MIN(SHORTEST_PAUSE + (now - timing->start) / 8, LONGEST_PAUSE);

		poll(NULL, 0, (int)(pause / MILLISECOND));
		/* The time first, so that no process is killed before its children are found. */
		now = gpulock_clock_now();
		if (batch->holders || now >= timing->start + timing->shortest_grace)
			family_update(&batch->processes);
		else
			family_refresh(&batch->processes);
		family_refresh(&batch->wrappers);
		if (batch->holders)
			family_terminate(&batch->processes, &batch->wrappers, timing->cause);
		left = kill_overdue(cancel, batch, timing, now);
		for_each_member (wrapper, &batch->wrappers)
			left += !timing->failed && now < latest && is_awaited(wrapper);
		/* One that cannot be killed may go on starting others. */
	} while (left && (!timing->failed || now < latest));
}

static void begin(struct batch *batch, struct cause cause)
{
	for_each_member (process, &batch->processes) {
		/* We may be part of a job that we cancel, and have to see the others out. */
		if (batch->holders && gpulock_proc_is_ancestor(process->pid))
			signal(SIGTERM, SIG_IGN);
	}
	if (batch->holders)
		family_update(&batch->processes);
	for (size_t i = 0; i < batch->count; i++) {
		struct relative *process =
			family_member(&batch->processes, batch->chosen[i].process.pid);

		if (process && (!batch->holders || is_keeper(process)))
			relative_terminate(process, cause);
	}
	/* A wrapper takes over from a keeper that is killed, and wakes one that is stopped. */
	for_each_member (wrapper, &batch->wrappers)
		relative_terminate(wrapper, cause);
	family_terminate(&batch->processes, &batch->wrappers, cause);
	family_signal(&batch->processes, SIGCONT, cause, NO_GROUP);
}

bool batch_end(struct cancel *cancel, struct batch *batch)
{
	struct timing timing = { .cause = BECAUSE(REASON_CANCEL), .shortest_grace = NEVER };

	for_each_member (process, &batch->processes) {
		timing.cause.grace = MAX(timing.cause.grace, process->grace);
		timing.shortest_grace = MIN(timing.shortest_grace, process->grace);
	}
	begin(batch, timing.cause);
	timing.start = gpulock_clock_now();
	timing.keeper_kill_time = timing.start + timing.cause.grace + KEEPER_GRACE;
	await_end(cancel, batch, &timing);
	return !timing.failed;
}
