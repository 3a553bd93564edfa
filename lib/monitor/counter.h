/* SPDX-License-Identifier: MIT */
/* Running totals, and the rates that come from them. */
#ifndef GPULOCK_MONITOR_COUNTER_H
#define GPULOCK_MONITOR_COUNTER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* Less than any known amount, so that MAX() merges two sources. */
#define UNKNOWN (-1)

/* A rate takes two readings, so the first is repeated after this long. */
#define FIRST_RATE_SPAN (50 * MILLISECOND)

struct counter {
	int64_t total; /* since the hardware last started from zero, or UNKNOWN */
	int64_t rate; /* per second since the reading before, or UNKNOWN */
	uint64_t count; /* as it was read */
	int64_t time;
};

#define COUNTER_UNKNOWN                \
	{                              \
		UNKNOWN, UNKNOWN, 0, 0 \
	}

/* In bytes. */
struct traffic {
	struct counter sent, received;
};

/* Notes that it stands at `count` times `unit` or, unless `known`, that it could not be read. */
void gpulock_counter_update(struct counter *counter, bool known, uint64_t count, uint64_t unit,
			    int64_t time);

#endif
