// SPDX-License-Identifier: MIT
/*
 * A job that was put in the background may load its data for minutes before it opens the card. It
 * differs from a daemon in that it keeps using the CPU, or reading.
 */
#include <stdlib.h>
#include <string.h>

#include "run/supervisor.h"

/* A daemon too is busy as it starts, so the first sample is taken one gap late. */
#define FIRST_GAP (400 * MILLISECOND)
#define FIRST_WATCH (3 * FIRST_GAP)
#define LATER_GAP SECOND
#define LONGEST_PAUSE (5 * SECOND)
#define LONGEST_WATCH (600 * SECOND)

/* Above what a logger takes that wakes now and then. */
#define BUSY_CPU_PERCENT 5
#define BUSY_TICKS 3 /* fewer can come from rounding alone */
#define BUSY_BYTES_PER_MS 128

/* Fields 14 to 17 of stat: its own time, and that of the children that it has collected. */
static uint64_t ticks_of(const struct relative *process)
{
	char text[1024];
	const char *at = strrchr(relative_read(process, "stat", text, sizeof(text)), ')');
	uint64_t ticks = 0;

	for (int field = 3; at && (at = strchr(at + 1, ' ')) && field <= 17; field++)
		ticks += field >= 14 ? strtoull(at, NULL, 10) : 0;
	return ticks;
}

/* The second figure counts what a mapped file brings in from the disk. */
static uint64_t bytes_of(const struct relative *process)
{
	char text[512];
	const char *called =
		gpulock_text_field(relative_read(process, "io", text, sizeof(text)), "rchar:");
	const char *fetched = gpulock_text_field(text, "read_bytes:");

	return called && fetched ? strtoull(called, NULL, 10) + strtoull(fetched, NULL, 10) : 0;
}

/* Takes a sample. Returns the busiest process if they were busy since the last one, and else 0. */
static pid_t sample(struct activity *activity, const struct family *family, int64_t now)
{
	uint64_t elapsed_ms = (uint64_t)((now - activity->sampled) / MILLISECOND);
	uint64_t busy_ticks =
		elapsed_ms * (uint64_t)sysconf(_SC_CLK_TCK) * BUSY_CPU_PERCENT / 100000;
	uint64_t ticks = 0, bytes = 0, most = 0;
	bool running = false, busy;
	pid_t busiest = 0;

	for_each_member (member, family) {
		uint64_t own = ticks_of(member);

		ticks += own;
		bytes += bytes_of(member);
		/* On a crowded machine or a slow disk, a process may do little but wait for those.
		 */
		running |= member->stat.state == 'R' || member->stat.state == 'D';
		if (!member->has_ended && own >= most) {
			most = own;
			busiest = member->pid;
		}
	}
	busy = ticks >= activity->ticks + MAX(busy_ticks, BUSY_TICKS) ||
	       bytes > activity->bytes + elapsed_ms * BUSY_BYTES_PER_MS ||
	       (running && activity->was_running);
	activity->sampled = now;
	activity->ticks = ticks;
	activity->bytes = bytes;
	activity->was_running = running;
	return busy ? busiest : 0;
}

bool activity_watch(struct activity *activity, const struct family *family, int64_t now)
{
	pid_t busiest;

	if (!activity->since) {
		activity->since = now;
		activity->next = now + FIRST_GAP;
	}
	if (now < activity->next)
		return true;
	busiest = sample(activity, family, now);
	if (!activity->until) {
		activity->until = now + FIRST_WATCH;
	} else if (busiest) {
		activity->busiest = busiest;
		activity->until = MIN(now + LONGEST_PAUSE, activity->since + LONGEST_WATCH);
	}
	activity->next = MIN(now + (activity->busiest ? LATER_GAP : FIRST_GAP), activity->until);
	return now < activity->until;
}
