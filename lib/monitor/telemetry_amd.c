// SPDX-License-Identifier: MIT
#include "monitor/telemetry.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/listing.h"
#include "base/text.h"

/* A decimal number up to `max`, else UNKNOWN. */
static int64_t parse_amount(const char *text, int64_t max)
{
	uint64_t number;

	if (!gpulock_text_number(&text, 10, (uint64_t)max, &number))
		return UNKNOWN;
	gpulock_text_skip(&text, '\n');
	return *text ? UNKNOWN : (int64_t)number;
}

PRINTF_LIKE(3, 4)
static int64_t read_amount(int at, int64_t max, const char *format, ...)
{
	char path[PATH_MAX], text[32];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	gpulock_read_file(at, path, text, sizeof(text));
	return parse_amount(text, max);
}

static int64_t read_attribute(const char *sys, const struct device *device, const char *name,
			      int64_t max)
{
	return read_amount(AT_FDCWD, max, "%s/class/drm/renderD%d/device/%s", sys, device->minor,
			   name);
}

static bool has_queue(int kfd, pid_t pid, uint32_t gpu)
{
	struct listing queues;
	bool found = false;

	if (gpulock_listing_open(&queues, kfd, "%d/queues", pid))
		return false;
	while (!found && gpulock_listing_next(&queues))
		found = read_amount(queues.fd, UINT32_MAX, "%d/gpuid", queues.number) == gpu;
	gpulock_listing_close(&queues);
	return found;
}

/* KFD gives a process a file for every card, so only memory or a queue shows use. */
static void add_process(int kfd, pid_t pid, const struct inventory *inventory,
			struct buffer *buffer)
{
	for (size_t i = 0; i < inventory->count; i++) {
		uint32_t gpu = inventory->devices[i].kfd_id;
		struct use use = { .device = i, .pid = pid, .active = 1, .load = UNKNOWN };

		use.memory = read_amount(kfd, MAX_AMOUNT, "%d/vram_%u", pid, gpu);
		if (use.memory > 0 || has_queue(kfd, pid, gpu))
			gpulock_reading_add(buffer, &use);
	}
}

static bool add_processes(const char *sys, const struct inventory *inventory, struct buffer *buffer)
{
	struct listing processes;

	if (gpulock_listing_open(&processes, AT_FDCWD, "%s/class/kfd/kfd/proc", sys))
		return false;
	while (gpulock_listing_next(&processes))
		add_process(processes.fd, processes.number, inventory, buffer);
	gpulock_listing_close(&processes);
	return true;
}

int gpulock_telemetry_amd(const char *sys, const struct inventory *inventory, struct buffer *buffer)
{
	struct meter meter;

	gpulock_reading_start(buffer);
	meter.listed = add_processes(sys, inventory, buffer);
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device *device = &inventory->devices[i];

		meter.memory_total = read_attribute(sys, device, "mem_info_vram_total", MAX_AMOUNT);
		meter.memory_used = read_attribute(sys, device, "mem_info_vram_used", MAX_AMOUNT);
		meter.load = (int)read_attribute(sys, device, "gpu_busy_percent", 100);
		gpulock_reading_set_meter(buffer, i, &meter);
	}
	return gpulock_reading_finish(buffer, !meter.listed);
}
