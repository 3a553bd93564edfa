/* SPDX-License-Identifier: MIT */
#ifndef TESTS_SCHEDULE_TIMELINE_H
#define TESTS_SCHEDULE_TIMELINE_H

#include "schedule/replay.h"

/* Draws a short trace as an SVG file: in strict order, with backfill, and under the fair policy. */
void timeline_draw(const char *path, struct trace *trace);

#endif
