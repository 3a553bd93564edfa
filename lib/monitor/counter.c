// SPDX-License-Identifier: MIT
#include "monitor/counter.h"

/* More in a second than this is no traffic, but a count that went back. */
#define MAX_RATE 1e15

void gpulock_counter_update(struct counter *counter, bool known, uint64_t count, uint64_t unit,
			    int64_t time)
{
	/* This is right across a wrap. After a reset it is absurd, and one rate stays unknown. */
	double amount = (double)(count - counter->count) * (double)unit;
	double seconds = (double)(time - counter->time) / SECOND;
	bool has_rate = known && counter->total != UNKNOWN && count - counter->count <= INT64_MAX &&
			amount < MAX_RATE * seconds;

	counter->rate = has_rate ? (int64_t)(amount / seconds) : UNKNOWN;
	counter->total = known ? (int64_t)(count * unit & INT64_MAX) : UNKNOWN;
	counter->count = count;
	counter->time = time;
}
