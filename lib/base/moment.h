/* SPDX-License-Identifier: MIT */
/*
 * Times that one process stores and another reads, in milliseconds. The wall clock gives a date,
 * but no duration, since it may be set and runs on during a suspend. So a moment has the uptime
 * too.
 */
#ifndef GPULOCK_BASE_MOMENT_H
#define GPULOCK_BASE_MOMENT_H

#include <stdbool.h>
#include <stdint.h>

#define MOMENT_SIZE 64

struct moment {
	int64_t date; /* since 1970 */
	int64_t uptime; /* the monotonic clock, outside any time namespace; 0 if unknown */
	uint32_t boot; /* the start of the boot id; 0 if unknown */
};

struct moment gpulock_moment_now(void);

static inline bool is_same_boot(struct moment a, struct moment b)
{
	return a.boot && a.boot == b.boot;
}

/*
 * How far the wall clock has jumped between the two. Added to a date that was stored `then`, it
 * gives one that can be subtracted from today's. Across a reboot there is no telling, and it is 0.
 */
int64_t gpulock_moment_jump(struct moment then, struct moment now);

char *gpulock_moment_format(struct moment moment, char text[MOMENT_SIZE]);
/* Leaves `moment` as it is if `text` is NULL or junk. */
void gpulock_moment_parse(const char *text, struct moment *moment);

#endif
