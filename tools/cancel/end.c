// SPDX-License-Identifier: MIT
/* Ending those that were chosen. */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "cancel/round.h"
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
static bool outlasts(struct cancel *cancel, struct relative *victim, bool overdue)
{
	char who[32];
	int error;

	if (victim->is_spared || relative_is_gone(victim) || is_our_sentry(victim))
		return false;
	if (!overdue)
		return true;
	/* The kernel drops a KILL for our own PID 1, and reports success. */
	error = victim->pid == 1 ? -EPERM : relative_signal(victim, SIGKILL, ERRAND_CANCEL);
	if (!error || error == -ESRCH)
		return true;
	snprintf(who, sizeof(who), "pid %d", victim->pid);
	cancel_refuse(cancel, who, strerror(-error));
	victim->is_spared = true;
	return false;
}

/* A descendant has that of its job. Parents come first among the victims. */
static int64_t grace_of(struct round *round, size_t index)
{
	while (round->grace_count <= index) {
		pid_t parent = round->victims.members[round->grace_count].stat.parent;
		int64_t grace_ms = DEFAULT_KILL_AFTER_MS;

		for (size_t i = 0; i < round->grace_count; i++)
			if (round->victims.members[i].pid == parent)
				grace_ms = round->graces[i];
		if (array_append(round->graces, round->grace_count, grace_ms))
			return DEFAULT_KILL_AFTER_MS * MILLISECOND;
	}
	return round->graces[index] * MILLISECOND;
}

static int64_t longest_grace(struct round *round)
{
	int64_t longest = 0;

	for (size_t i = 0; i < round->chosen_count; i++)
		longest = MAX(longest, grace_of(round, i));
	return longest;
}

static bool await_end(struct cancel *cancel, struct round *round)
{
	const int64_t start = gpulock_clock_now(), latest = start + longest_grace(round);
	int64_t soonest = NEVER, keeper_time = latest + KEEPER_GRACE, now;
	int status = cancel->status;
	size_t left;

	for (size_t i = 0; i < round->chosen_count; i++)
		soonest = MIN(soonest, start + grace_of(round, i));
	cancel->status = 0;
	do {
		poll(NULL, 0, PAUSE_MS);
		/* One reading for both: a process that is killed unsearched hides its children. */
		now = gpulock_clock_now();
		if (now >= soonest)
			family_extend(&round->victims);
		left = 0;
		for (size_t i = 0; i < round->victims.count; i++) {
			struct relative *victim = &round->victims.members[i];

			if (is_keeper(victim)) {
				/* It may have to hold the lock for one that cannot be killed. */
				left += !cancel->status && is_awaited(victim) &&
					outlasts(cancel, victim, now >= keeper_time);
			} else if (outlasts(cancel, victim, now >= start + grace_of(round, i))) {
				keeper_time = MAX(keeper_time, gpulock_clock_now() + KEEPER_GRACE);
				left++;
			}
		}
		for (size_t i = 0; i < round->wrappers.count && now < latest + SECOND; i++)
			left += !cancel->status && is_awaited(&round->wrappers.members[i]);
		/* One that cannot be killed may go on starting others. */
	} while (left && (!cancel->status || now < latest + SECOND));
	left = (size_t)cancel->status;
	cancel->status |= status;
	return !left;
}

bool round_end(struct cancel *cancel, struct round *round, bool holders)
{
	/* A waiter may have just started its job, and passes on only a plain signal. */
	if (holders)
		family_cancel(&round->victims, longest_grace(round));
	else
		family_signal(&round->victims, SIGTERM, ERRAND_NONE, 0);
	family_signal(&round->victims, SIGCONT, ERRAND_CANCEL, 0);
	family_signal(&round->wrappers, SIGCONT, ERRAND_CANCEL, 0);
	return await_end(cancel, round);
}
