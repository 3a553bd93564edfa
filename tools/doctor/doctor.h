/* SPDX-License-Identifier: MIT */
/* The checks of `gpulock doctor`. They change nothing. */
#ifndef GPULOCK_TOOLS_DOCTOR_DOCTOR_H
#define GPULOCK_TOOLS_DOCTOR_DOCTOR_H

#include "private.h"
#include "show/view.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* locking works, but perhaps not for everyone or not for good */
	VERDICT_PROBLEM, /* locking fails, or excludes less than it seems to */
	VERDICT_COUNT,
};

struct doctor {
	struct view view;
	const struct snapshot *snapshot;
	int64_t started; /* by the wall clock */
	unsigned int counts[VERDICT_COUNT];
};

/* Every finding that is not VERDICT_OK is followed by a prescription. */
void doctor_finds(struct doctor *doctor, enum verdict verdict, const char *format, ...)
	PRINTF_LIKE(3, 4);
void doctor_prescribes(struct doctor *doctor, const char *format, ...) PRINTF_LIKE(2, 3);

void doctor_check_directory(struct doctor *doctor);
void doctor_check_devices(struct doctor *doctor);

#endif
