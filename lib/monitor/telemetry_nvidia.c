// SPDX-License-Identifier: MIT
#include "monitor/telemetry.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/nvidia/condition.h"
#include "device/nvidia/nvidia.h"
#include "monitor/scan.h"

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
	bool on_host, sampled, has_samples;
	unsigned int sample_count;
	struct nvml_sample samples[LIST_ROOM];
	_Alignas(struct nvml_process) char list[LIST_ROOM * NVML_WIDE_PROCESS_SIZE];
};

static int64_t amount(unsigned long long bytes)
{
	return bytes > MAX_AMOUNT ? UNKNOWN : (int64_t)bytes;
}

/* Returns what NVML made of the question about memory. */
static int read_meter(const struct nvml *nvml, nvml_device handle, struct meter *meter)
{
	struct nvml_memory_v2 memory = { .version = NVML_MEMORY_V2 };
	struct nvml_utilisation utilisation;
	struct nvml_memory old;
	int code = nvml->memory_v2 ? nvml->memory_v2(handle, &memory) : NVML_NOT_FOUND;

	if (!code) {
		meter->memory_total = amount(memory.total);
		meter->memory_used = amount(memory.used);
	} else if (nvml->memory && !(code = nvml->memory(handle, &old))) {
		meter->memory_total = amount(old.total);
		meter->memory_used = amount(old.used);
	} else if (code == NVML_UNSUPPORTED) {
		meter->memory_total = amount(gpulock_nvidia_unified_memory());
	}
	if (nvml->utilisation && !nvml->utilisation(handle, &utilisation) && utilisation.gpu <= 100)
		meter->load = (int)utilisation.gpu;
	return code;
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

/* In a container it may be the host's PID, which here names another process, or none. */
static bool is_foreign(const struct inquiry *inquiry, pid_t pid)
{
	return inquiry->on_host ? kill(pid, 0) && errno == ESRCH : !gpulock_scan_has_gpu(pid);
}

/* It works only for its clients, who are listed themselves. */
static bool is_mps_server(pid_t pid)
{
	char path[32], name[32];

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	gpulock_read_file(AT_FDCWD, path, name, sizeof(name));
	return !strcmp(name, "nvidia-cuda-mps\n");
}

static bool add_processes(struct inquiry *inquiry, const struct lister *lister)
{
	unsigned int count;
	size_t stride = read_list(inquiry, lister, &count);

	for (size_t i = 0; stride && i < MIN(count, LIST_ROOM); i++) {
		struct nvml_process_v1 process; /* every version starts like this */
		struct use use = { .device = inquiry->device, .listed = true, .active = 1 };

		memcpy(&process, inquiry->list + i * stride, sizeof(process));
		if (!process.pid || process.pid > INT32_MAX || is_mps_server((pid_t)process.pid))
			continue;
		use.pid = (pid_t)process.pid;
		use.foreign = is_foreign(inquiry, use.pid);
		use.memory = amount(process.memory);
		use.load = load_of(inquiry, process.pid);
		gpulock_reading_add(inquiry->buffer, &use);
	}
	return stride;
}

/* A search by UUID is one call, but can fail for every instance when another card is lost. */
static nvml_device find_instance(const struct nvml *nvml, nvml_device card,
				 const struct device *device)
{
	unsigned int slots = 0;
	nvml_device instance;
	char id[NAME_SIZE];

	if (nvml->by_uuid && !nvml->by_uuid(device->id, &instance))
		return instance;
	if (!nvml->mig_slots || !nvml->mig_by_index || nvml->mig_slots(card, &slots))
		return NULL;
	for (unsigned int slot = 0; slot < slots; slot++)
		if (!nvml->mig_by_index(card, slot, &instance) &&
		    !gpulock_nvml_read_id(nvml, instance, id) && !strcmp(id, device->id))
			return instance;
	return NULL;
}

static void read_device(struct inquiry *inquiry, nvml_device card, struct device *device,
			struct meter *meter)
{
	const struct nvml *nvml = inquiry->nvml;
	const struct lister compute = { nvml->compute_v1, nvml->compute_v2, nvml->compute_v3 };
	const struct lister graphics = { nvml->graphics_v1, nvml->graphics_v2, nvml->graphics_v3 };
	const struct lister mps = { nvml->mps_v1, nvml->mps_v2, nvml->mps_v3 };

	inquiry->handle = card && device->parent[0] ? find_instance(nvml, card, device) : card;
	if (!inquiry->handle)
		return;
	inquiry->sampled = false;
	if (read_meter(nvml, inquiry->handle, meter) == NVML_GPU_LOST)
		device->health = HEALTH_LOST;
	meter->listed = add_processes(inquiry, &compute);
	add_processes(inquiry, &graphics);
	add_processes(inquiry, &mps);
}

int gpulock_telemetry_nvidia(struct telemetry *telemetry, struct buffer *buffer)
{
	struct nvml *nvml = &telemetry->nvml;
	int error = nvml->init ? 0 : gpulock_nvml_open(nvml), trouble;
	struct inquiry *inquiry;
	bool learnt = false;

	if (error) {
		nvml->init = NULL;
		return error;
	}
	inquiry = malloc(sizeof(*inquiry));
	if (!inquiry)
		return failure_memory();
	inquiry->nvml = nvml;
	inquiry->buffer = buffer;
	inquiry->on_host = gpulock_scan_is_on_host();
	trouble = gpulock_nvml_find_cards(nvml, telemetry->inventory, telemetry->cards);
	for (size_t i = 0; i < telemetry->selection->count; i++) {
		size_t position = inquiry->device = telemetry->selection->indices[i];
		struct device *device = &telemetry->inventory->devices[position];

		read_device(inquiry, telemetry->cards[position], device,
			    &telemetry->meters[position]);
		learnt |= telemetry->cards[position] || device->health;
	}
	free(inquiry);
	return trouble && !learnt ? gpulock_nvml_failure("looking for a GPU", trouble) : 0;
}

void gpulock_telemetry_nvidia_examine(struct telemetry *telemetry)
{
	const struct nvml *nvml = &telemetry->nvml;

	gpulock_nvml_examine(nvml, telemetry->inventory, telemetry->selection, telemetry->cards);
	for (size_t i = 0; nvml->own_numa_node && i < telemetry->inventory->count; i++) {
		struct meter *meter = &telemetry->meters[i];
		unsigned int node;

		if (meter->memory_used > 0)
			meter->keeps_pages = !nvml->own_numa_node(telemetry->cards[i], &node);
	}
}
