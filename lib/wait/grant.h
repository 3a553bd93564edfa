/* SPDX-License-Identifier: MIT */
/* What a wait ends in, and giving that up. */
#ifndef GPULOCK_WAIT_GRANT_H
#define GPULOCK_WAIT_GRANT_H

#include "format/history_line.h"
#include "lock/hold.h"

struct grant {
	struct hold *hold; /* claim i is of the selection's device i, and is held if stamped */
	bool waited;
	/* For the history. `run` sets how it ended. */
	int64_t queued_ms, started_ms;
	char program[64];
	enum ending ending;
	int status;
};

int gpulock_grant_release(struct grant *grant);

#endif
