// SPDX-License-Identifier: MIT
#include "base/moment.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

/* The two clocks are not read at the same instant, so a smaller difference means nothing. */
#define LEAST_JUMP_MS 100

struct moment gpulock_moment_now(void)
{
	struct moment now;
	int64_t offset = gpulock_process_clock_offset(&now.boot);

	now.uptime = (gpulock_clock_now() - offset) / MILLISECOND;
	now.date = gpulock_clock_wall() / MILLISECOND;
	return now;
}

int64_t gpulock_moment_jump(struct moment then, struct moment now)
{
	int64_t jump = (now.date - then.date) - (now.uptime - then.uptime);

	return is_same_boot(then, now) && llabs(jump) >= LEAST_JUMP_MS ? jump : 0;
}

char *gpulock_moment_format(struct moment moment, char text[MOMENT_SIZE])
{
	snprintf(text, MOMENT_SIZE, "%" PRId64 ":%" PRId64 ":%x", moment.date, moment.uptime,
		 moment.boot);
	return text;
}

void gpulock_moment_parse(const char *text, struct moment *moment)
{
	uint64_t date, uptime, boot;

	if (text && gpulock_text_number(&text, 10, NEVER / MILLISECOND, &date) &&
	    gpulock_text_skip(&text, ':') &&
	    gpulock_text_number(&text, 10, NEVER / MILLISECOND, &uptime) && uptime &&
	    gpulock_text_skip(&text, ':') && gpulock_text_number(&text, 16, UINT32_MAX, &boot))
		*moment = (struct moment){ (int64_t)date, (int64_t)uptime, (uint32_t)boot };
}
