/* SPDX-License-Identifier: MIT */
/* Bars for a device's load and memory, and a short history of its load. */
#ifndef GPULOCK_TOOLS_TOP_GAUGES_H
#define GPULOCK_TOOLS_TOP_GAUGES_H

#include "show/table.h"

/* Adds the snapshot's loads to the history, unless they are there already. */
void gauges_record(const struct snapshot *snapshot);
void gauges_draw(struct view *view, size_t device, const struct meter *meter);

#endif
