/* SPDX-License-Identifier: MIT */
/* Asking a driver how its devices are, and how they are used. Any of it may hang. */
#ifndef GPULOCK_MONITOR_TELEMETRY_H
#define GPULOCK_MONITOR_TELEMETRY_H

#include "device/nvidia/nvidia.h"
#include "monitor/reading.h"

/* What a reading can do without. Each follows on its own, so a slow one costs only itself. */
enum telemetry_step {
	STEP_HEALTH = 0x1, /* all but whether a card is gone, and the modes */
	STEP_LINKS = 0x2,
	STEP_TRAFFIC = 0x4,
};

/* What is kept between readings. NVML is opened on first use and stays open, so use a child. */
struct telemetry {
	const char *root; /* as in a search */
	struct inventory *inventory; /* which learns the devices' condition */
	const struct selection *selection; /* the rest are only looked for */
	void (*count_traffic)(struct telemetry *telemetry); /* for STEP_TRAFFIC */

	bool started;
	struct nvml nvml;
	nvml_device cards[MAX_DEVICES];
	struct meter meters[MAX_DEVICES];
};

/* Builds a reading in `buffer`. The caller has set the first members, and zeroed the rest. */
int gpulock_telemetry_read(struct telemetry *telemetry, struct buffer *buffer);
/* Adds to that reading. */
void gpulock_telemetry_refine(struct telemetry *telemetry, enum telemetry_step step,
			      struct buffer *buffer);

/* The vendors' parts. They fill in the selected meters, and add the processes to `buffer`. */
int gpulock_telemetry_nvidia(struct telemetry *telemetry, struct buffer *buffer);
void gpulock_telemetry_nvidia_examine(struct telemetry *telemetry);
void gpulock_telemetry_amd(struct telemetry *telemetry, struct buffer *buffer);

#endif
