/* SPDX-License-Identifier: MIT */
/* Asking a driver how its devices are used. Each builds a reading in `buffer`, and may hang. */
#ifndef GPULOCK_MONITOR_TELEMETRY_H
#define GPULOCK_MONITOR_TELEMETRY_H

#include "device/nvidia/nvml.h"
#include "monitor/reading.h"

/* `nvml` starts zeroed. It is opened on first use and stays open, so call this in a child. */
int gpulock_telemetry_nvidia(struct nvml *nvml, const struct inventory *inventory,
			     struct buffer *buffer);

/* From amdgpu's and KFD's files in the tree at `sys`, "/sys". */
int gpulock_telemetry_amd(const char *sys, const struct inventory *inventory,
			  struct buffer *buffer);

#endif
