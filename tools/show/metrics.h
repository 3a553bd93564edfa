/* SPDX-License-Identifier: MIT */
/* A snapshot for Prometheus. gpulock-status(1) lists the names, which are permanent. */
#ifndef GPULOCK_TOOLS_SHOW_METRICS_H
#define GPULOCK_TOOLS_SHOW_METRICS_H

#include "private.h"

void metrics_print(const struct snapshot *snapshot);

#endif
