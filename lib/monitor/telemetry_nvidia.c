// SPDX-License-Identifier: MIT
#include "monitor/telemetry.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define LIST_ROOM 4096 /* processes, or samples, on one device */
#define LOAD_SPAN SECOND

/* One kind of process list, in each version of the interface. */
struct lister {
	int (*v1)(nvml_device, unsigned int *, struct nvml_process_v1 *);
	int (*v2)(nvml_device, unsigned int *, struct nvml_process *);
	int (*v3)(nvml_device, unsigned int *, struct nvml_process *);
};

struct inquiry {
	const struct nvml *nvml;
	struct buffer *buffer;
	size_t device;
	nvml_device handle;
	bool sampled, has_samples;
	unsigned int sample_count;
	struct nvml_sample samples[LIST_ROOM];
	_Alignas(struct nvml_process) char list[LIST_ROOM * NVML_WIDE_PROCESS_SIZE];
};

static int64_t amount(unsigned long long bytes)
{
	return bytes > MAX_AMOUNT ? UNKNOWN : (int64_t)bytes;
}

static void read_meter(const struct nvml *nvml, nvml_device handle, struct meter *meter)
{
	struct nvml_memory_v2 memory = { .version = NVML_MEMORY_V2 };
	struct nvml_utilisation utilisation;
	struct nvml_memory old;

	if (nvml->memory_v2 && !nvml->memory_v2(handle, &memory)) {
		meter->memory_total = amount(memory.total);
		meter->memory_used = amount(memory.used);
	} else if (nvml->memory && !nvml->memory(handle, &old)) {
		meter->memory_total = amount(old.total);
		meter->memory_used = amount(old.used);
	}
	if (nvml->utilisation && !nvml->utilisation(handle, &utilisation) && utilisation.gpu <= 100)
		meter->load = (int)utilisation.gpu;
}

static void read_samples(struct inquiry *inquiry)
{
	int64_t since = (gpulock_clock_wall() - LOAD_SPAN) / MICROSECOND;
	unsigned int count = LIST_ROOM;
	int code = NVML_UNSUPPORTED;

	if (inquiry->nvml->samples)
		code = inquiry->nvml->samples(inquiry->handle, inquiry->samples, &count, since);
	inquiry->sampled = true;
	inquiry->has_samples = code == NVML_OK || code == NVML_NOT_FOUND;
	inquiry->sample_count = code == NVML_OK ? MIN(count, LIST_ROOM) : 0;
}

/* A process that has done nothing lately has no sample. */
static int load_of(struct inquiry *inquiry, unsigned int pid)
{
	unsigned int load = 0;

	if (!inquiry->sampled)
		read_samples(inquiry);
	for (unsigned int i = 0; i < inquiry->sample_count; i++)
		if (inquiry->samples[i].pid == pid && inquiry->samples[i].compute <= 100)
			load = MAX(load, inquiry->samples[i].compute);
	return inquiry->has_samples ? (int)load : UNKNOWN;
}

/* Returns the size of each record in the list, or 0 if there is no list. */
static size_t read_list(struct inquiry *inquiry, const struct lister *lister, unsigned int *count)
{
	void *list = inquiry->list;

	*count = LIST_ROOM;
	if (lister->v3) {
		if (lister->v3(inquiry->handle, count, list))
			return 0;
		return inquiry->nvml->wide_processes ? NVML_WIDE_PROCESS_SIZE
						     : sizeof(struct nvml_process);
	}
	if (lister->v2)
		return lister->v2(inquiry->handle, count, list) ? 0 : sizeof(struct nvml_process);
	if (!lister->v1 || lister->v1(inquiry->handle, count, list))
		return 0;
	return sizeof(struct nvml_process_v1);
}

static bool add_processes(struct inquiry *inquiry, const struct lister *lister)
{
	unsigned int count;
	size_t stride = read_list(inquiry, lister, &count);

	for (size_t i = 0; stride && i < MIN(count, LIST_ROOM); i++) {
		struct nvml_process_v1 process; /* every version starts like this */
		struct use use = { .device = inquiry->device, .active = 1 };

		memcpy(&process, inquiry->list + i * stride, sizeof(process));
		if (!process.pid || process.pid > INT32_MAX)
			continue;
		use.pid = (pid_t)process.pid;
		use.memory = amount(process.memory);
		use.load = load_of(inquiry, process.pid);
		gpulock_reading_add(inquiry->buffer, &use);
	}
	return stride;
}

static int read_device(struct inquiry *inquiry, const struct device *device)
{
	const struct nvml *nvml = inquiry->nvml;
	const struct lister compute = { nvml->compute_v1, nvml->compute_v2, nvml->compute_v3 };
	const struct lister graphics = { nvml->graphics_v1, nvml->graphics_v2, nvml->graphics_v3 };
	const struct lister mps = { nvml->mps_v1, nvml->mps_v2, nvml->mps_v3 };
	struct meter meter = gpulock_meter_unknown;
	int code = nvml->by_uuid ? nvml->by_uuid(device->id, &inquiry->handle) : NVML_UNSUPPORTED;

	/* Jetson knows its GPU by the UUID without the tag. */
	if (code == NVML_NOT_FOUND)
		code = nvml->by_uuid(device->id + strlen("GPU-"), &inquiry->handle);
	if (code)
		return gpulock_nvml_failure("looking for a GPU", code);
	inquiry->sampled = false;
	read_meter(nvml, inquiry->handle, &meter);
	meter.listed = add_processes(inquiry, &compute);
	add_processes(inquiry, &graphics);
	add_processes(inquiry, &mps);
	gpulock_reading_set_meter(inquiry->buffer, inquiry->device, &meter);
	return 0;
}

int gpulock_telemetry_nvidia(struct nvml *nvml, const struct inventory *inventory,
			     struct buffer *buffer)
{
	struct inquiry *inquiry;
	size_t failures = 0;
	int error = nvml->init ? 0 : gpulock_nvml_open(nvml);

	if (error) {
		nvml->init = NULL;
		return error;
	}
	inquiry = malloc(sizeof(*inquiry));
	if (!inquiry)
		return failure_memory();
	inquiry->nvml = nvml;
	inquiry->buffer = buffer;
	gpulock_reading_start(buffer);
	/* One card that has fallen off the bus must not blank the others. */
	for (inquiry->device = 0; inquiry->device < inventory->count; inquiry->device++) {
		error = read_device(inquiry, &inventory->devices[inquiry->device]);
		failures += !!error;
	}
	free(inquiry);
	return error && failures == inventory->count ? error
						     : gpulock_reading_finish(buffer, false);
}
