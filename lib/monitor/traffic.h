/* SPDX-License-Identifier: MIT */
/* What the cards send each other, over NVLink or xGMI. */
#ifndef GPULOCK_MONITOR_TRAFFIC_H
#define GPULOCK_MONITOR_TRAFFIC_H

#include "monitor/telemetry.h"

/* For a telemetry's count_traffic. */
void gpulock_traffic_count(struct telemetry *telemetry);

/* Adds up the xGMI links in the bytes of amdgpu's gpu_metrics, in KiB. False if it has none. */
bool gpulock_traffic_parse_metrics(const void *metrics, size_t size, uint64_t *sent,
				   uint64_t *received);

#endif
