/* SPDX-License-Identifier: MIT */
/* Asking the sources that can hang, side by side, each in a reporter of its own. */
#ifndef GPULOCK_MONITOR_SURVEY_H
#define GPULOCK_MONITOR_SURVEY_H

#include "base/clock.h"
#include "monitor/rdma.h"
#include "monitor/reporter.h"
#include "monitor/scan.h"
#include "monitor/telemetry.h"

#define SURVEY_PATIENCE (3 * SECOND)

enum source {
	SOURCE_INVENTORY, /* asked until it answers; the next two need it */
	SOURCE_TELEMETRY,
	SOURCE_SCAN,
	SOURCE_RDMA, /* asked only for a snapshot, on a machine that has it */
	SOURCE_LOCKS, /* needs no reporter */
	SOURCE_COUNT,
};

#define REPORTER_COUNT SOURCE_LOCKS

struct survey {
	struct inventory inventory; /* empty until it is known */
	bool inventory_known;
	bool sparing; /* the driver is asked seldom, and closed in between */
	bool for_request; /* health is part of the answer, not a step that may be dropped */
	struct selection selection; /* the devices that are asked about */
	/* If the inventory is unknown, the telemetry's first answer comes from this search. */
	const char *list;
	struct search search;
	struct reporter reporters[REPORTER_COUNT];
	int64_t not_before[REPORTER_COUNT];
	/* These change only in the reporters. */
	struct telemetry telemetry;
	struct scanner scanner;
	struct rdma rdma;
};

const char *gpulock_source_name(enum source source);

int gpulock_survey_new(struct survey **result);
/* A survey that asks the driver about these devices, and of the rest only if they are there. */
int gpulock_survey_new_of(const struct inventory *inventory, const struct selection *selection,
			  struct survey **result);
void gpulock_survey_free(struct survey *survey);

/* Asks every source that is not still busy. */
void gpulock_survey_ask(struct survey *survey, int64_t due);
/* True once all have answered. False at `until`, or when `wake_fd`, unless -1, is readable. */
bool gpulock_survey_wait(struct survey *survey, int64_t until, int wake_fd);

/* The latest from SOURCE_TELEMETRY or SOURCE_SCAN, or NULL. */
const struct reading *gpulock_survey_reading(const struct survey *survey, enum source source);

#endif
