/* SPDX-License-Identifier: MIT */
#ifndef TESTS_SCHEDULE_LIVE_H
#define TESTS_SCHEDULE_LIVE_H

#include "schedule/replay.h"

/* Runs the jobs under `command`, in a minute for each policy, and prints that beside the replay. */
void live_compare(struct trace trace, const char *command);

#endif
