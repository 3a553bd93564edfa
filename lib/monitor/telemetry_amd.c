// SPDX-License-Identifier: MIT
#include "monitor/telemetry.h"

#include <fcntl.h>

#include "base/listing.h"
#include "monitor/scan.h"

static int64_t read_attribute(const char *root, const struct device *device, const char *name,
			      int64_t max)
{
	return gpulock_read_number(AT_FDCWD, max, "%s/sys/class/drm/renderD%d/device/%s", root,
				   device->minor, name);
}

static bool has_queue(int kfd, pid_t pid, uint32_t gpu)
{
	struct listing queues;
	bool found = false;

	if (gpulock_listing_open(&queues, kfd, "%d/queues", pid))
		return false;
	while (!found && gpulock_listing_next(&queues))
		found = gpulock_read_number(queues.fd, UINT32_MAX, "%d/gpuid", queues.number) ==
			gpu;
	gpulock_listing_close(&queues);
	return found;
}

/* KFD gives a process a file for every card, so only memory or a queue shows use. */
static void add_process(struct telemetry *telemetry, int kfd, struct use use, struct buffer *buffer)
{
	for (size_t i = 0; i < telemetry->selection->count; i++) {
		size_t position = telemetry->selection->indices[i];
		const struct device *device = &telemetry->inventory->devices[position];
		int64_t *used = &telemetry->meters[position].memory_used;

		use.device = position;
		use.memory =
			gpulock_read_number(kfd, MAX_AMOUNT, "%d/vram_%u", use.pid, device->kfd_id);
		if (use.memory > 0 || has_queue(kfd, use.pid, device->kfd_id))
			gpulock_reading_add(buffer, &use);
		if (device->partition || device->integrated)
			*used = gpulock_amount_add(*used, use.memory);
	}
}

static bool add_processes(struct telemetry *telemetry, struct buffer *buffer)
{
	/* KFD's PIDs are always the host's. */
	struct use use = {
		.listed = true, .foreign = !gpulock_scan_is_on_host(), .active = 1, .load = UNKNOWN
	};
	struct listing processes;

	if (gpulock_listing_open(&processes, AT_FDCWD, "%s/sys/class/kfd/kfd/proc",
				 telemetry->root))
		return false;
	while (gpulock_listing_next(&processes)) {
		use.pid = processes.number;
		add_process(telemetry, processes.fd, use, buffer);
	}
	gpulock_listing_close(&processes);
	return true;
}

void gpulock_telemetry_amd(struct telemetry *telemetry, struct buffer *buffer)
{
	bool listed = add_processes(telemetry, buffer);
	const char *root = telemetry->root;

	for (size_t i = 0; i < telemetry->selection->count; i++) {
		size_t position = telemetry->selection->indices[i];
		struct device *device = &telemetry->inventory->devices[position];
		struct meter *meter = &telemetry->meters[position];

		/* The caller checks the PCI bus next, which is all that we know of its health. */
		device->health = HEALTHY;
		meter->listed = meter->lists_every_job = listed;
		if (!device->partition)
			meter->load = (int)read_attribute(root, device, "gpu_busy_percent", 100);
		/* DRM counts a partition's whole card, and only part of an APU's memory. */
		if (device->partition || device->integrated) {
			meter->memory_total =
				device->memory ? (int64_t)MIN(device->memory, MAX_AMOUNT) : UNKNOWN;
			meter->memory_used = listed ? MAX(meter->memory_used, 0) : UNKNOWN;
			continue;
		}
		meter->memory_total =
			read_attribute(root, device, "mem_info_vram_total", MAX_AMOUNT);
		meter->memory_used = read_attribute(root, device, "mem_info_vram_used", MAX_AMOUNT);
	}
}
