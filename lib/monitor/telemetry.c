// SPDX-License-Identifier: MIT
#include "monitor/telemetry.h"

#include <string.h>

#include "device/pci.h"

static void publish(const struct telemetry *telemetry, struct buffer *buffer)
{
	struct reading *reading = (struct reading *)buffer->data;

	for (size_t i = 0; i < telemetry->inventory->count; i++) {
		const struct device *device = &telemetry->inventory->devices[i];
		struct condition *condition = &reading->conditions[i];

		reading->meters[i] = telemetry->meters[i];
		condition->health = device->health;
		condition->exclusive = device->exclusive;
		memcpy(condition->links, device->links, sizeof(condition->links));
	}
}

/* Keeps what gpulock_telemetry_refine() fills in later, so that displays do not flicker. */
static void reset_meters(struct telemetry *telemetry)
{
	for (size_t i = 0; i < telemetry->inventory->count; i++) {
		struct meter *meter = &telemetry->meters[i], fresh = gpulock_meter_unknown;

		if (telemetry->started) {
			fresh.keeps_pages = meter->keeps_pages;
			fresh.traffic = meter->traffic;
		}
		*meter = fresh;
	}
	telemetry->started = true;
}

int gpulock_telemetry_read(struct telemetry *telemetry, struct buffer *buffer)
{
	int error = 0;

	reset_meters(telemetry);
	gpulock_reading_start(buffer);
	if (telemetry->inventory->kind == DEVICE_AMD)
		gpulock_telemetry_amd(telemetry, buffer);
	else
		error = gpulock_telemetry_nvidia(telemetry, buffer);
	gpulock_pci_find_lost(telemetry->root, telemetry->inventory);
	if (!error)
		error = gpulock_reading_finish(buffer, false);
	if (!error)
		publish(telemetry, buffer);
	return error;
}

void gpulock_telemetry_refine(struct telemetry *telemetry, enum telemetry_step step,
			      struct buffer *buffer)
{
	bool nvidia = telemetry->inventory->kind == DEVICE_NVIDIA;

	if (step == STEP_TRAFFIC)
		telemetry->count_traffic(telemetry);
	else if (nvidia && step == STEP_HEALTH)
		gpulock_telemetry_nvidia_examine(telemetry);
	else if (nvidia)
		gpulock_nvml_find_links(&telemetry->nvml, telemetry->inventory,
					telemetry->selection, telemetry->cards);
	publish(telemetry, buffer);
}
