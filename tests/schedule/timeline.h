/* SPDX-License-Identifier: MIT */
#ifndef TESTS_SCHEDULE_TIMELINE_H
#define TESTS_SCHEDULE_TIMELINE_H

#include "schedule/replay.h"

/* Draws a short trace as SVG: in strict order, then with filler, backfill and the fair policy. */
void timeline_draw(const char *path, struct trace *trace);

#endif
