// SPDX-License-Identifier: MIT
#include "monitor/telemetry.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "monitor/scan.h"

#define MAX_PROCESSES 4096 /* processes, or samples, on one device */
#define LOAD_PERIOD SECOND

/* The call that lists one kind of process, in each version of NVML. */
struct process_calls {
	int (*v1)(nvml_device, unsigned int *, struct nvml_process_v1 *);
	int (*v2)(nvml_device, unsigned int *, struct nvml_process *);
	int (*v3)(nvml_device, unsigned int *, struct nvml_process *);
};

struct process_query {
	const struct nvml *nvml;
	struct buffer *buffer;
	size_t device;
	nvml_device handle;
	bool on_host, sampled, has_samples;
	unsigned int sample_count;
	struct nvml_sample samples[MAX_PROCESSES];
	_Alignas(struct nvml_process) char list[MAX_PROCESSES * NVML_WIDE_PROCESS_SIZE];
};

static int64_t amount(unsigned long long bytes)
{
	return bytes > MAX_AMOUNT ? UNKNOWN : (int64_t)bytes;
}

/* Returns NVML's code from the call for the memory. */
static int read_meter(const struct nvml *nvml, nvml_device handle, struct meter *meter)
{
	struct nvml_memory_v2 memory = { .version = NVML_MEMORY_V2 };
	struct nvml_utilisation utilisation;
	struct nvml_memory old;
	enum nvml_switch display;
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
	meter->has_display = nvml->display && !nvml->display(handle, &display) && display;
	return code;
}

static void read_samples(struct process_query *query)
{
	int64_t since = (gpulock_clock_wall() - LOAD_PERIOD) / MICROSECOND;
	unsigned int count = MAX_PROCESSES;
	int code = NVML_UNSUPPORTED;

	if (query->nvml->samples)
		code = query->nvml->samples(query->handle, query->samples, &count, since);
	query->sampled = true;
	query->has_samples = code == NVML_OK || code == NVML_NOT_FOUND;
	query->sample_count = code == NVML_OK ? MIN(count, MAX_PROCESSES) : 0;
}

/* A process that has done nothing lately has no sample. */
static int load_of(struct process_query *query, unsigned int pid)
{
	unsigned int load = 0;

	if (!query->sampled)
		read_samples(query);
	for (unsigned int i = 0; i < query->sample_count; i++)
		if (query->samples[i].pid == pid && query->samples[i].compute <= 100)
			load = MAX(load, query->samples[i].compute);
	return query->has_samples ? (int)load : UNKNOWN;
}

/* Returns the size of each record in the list, or 0 if there is no list. */
static size_t read_list(struct process_query *query, const struct process_calls *calls,
			unsigned int *count)
{
	size_t size = calls->v3 && query->nvml->wide_processes ? NVML_WIDE_PROCESS_SIZE
							       : sizeof(struct nvml_process);
	void *list = query->list;

	if (calls->v3 || calls->v2)
		return (calls->v3 ? calls->v3 : calls->v2)(query->handle, count, list) ? 0 : size;
	if (!calls->v1 || calls->v1(query->handle, count, list))
		return 0;
	return sizeof(struct nvml_process_v1);
}

/* In a container NVML may give the host's PID, which here names another process, or none. */
static bool is_foreign(const struct process_query *query, pid_t pid)
{
	return query->on_host ? kill(pid, 0) && errno == ESRCH : !gpulock_scan_has_gpu(pid);
}

/* The MPS server is left out, since the clients that it works for are listed too. */
static bool is_mps_server(pid_t pid)
{
	char name[32];

	gpulock_read_path(AT_FDCWD, name, sizeof(name), "/proc/%d/comm", pid);
	return !strcmp(name, "nvidia-cuda-mps\n");
}

static bool add_processes(struct process_query *query, const struct process_calls *calls,
			  struct use kind)
{
	unsigned int count = MAX_PROCESSES;
	size_t stride = read_list(query, calls, &count);

	for (size_t i = 0; stride && i < MIN(count, MAX_PROCESSES); i++) {
		struct nvml_process_v1 process; /* every version starts like this */
		struct use use = kind;

		memcpy(&process, query->list + i * stride, sizeof(process));
		if (!process.pid || process.pid > INT32_MAX || is_mps_server((pid_t)process.pid))
			continue;
		use.pid = (pid_t)process.pid;
		use.device = query->device;
		use.listed = true;
		use.active = 1;
		use.foreign = is_foreign(query, use.pid);
		use.memory = amount(process.memory);
		use.load = load_of(query, process.pid);
		gpulock_reading_add(query->buffer, &use);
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

static void read_device(struct process_query *query, nvml_device card, struct device *device,
			struct meter *meter)
{
	const struct nvml *nvml = query->nvml;
	const struct process_calls compute = { nvml->compute_v1, nvml->compute_v2,
					       nvml->compute_v3 };
	const struct process_calls graphics = { nvml->graphics_v1, nvml->graphics_v2,
						nvml->graphics_v3 };
	const struct process_calls mps = { nvml->mps_v1, nvml->mps_v2, nvml->mps_v3 };

	query->handle = card && device->parent[0] ? find_instance(nvml, card, device) : card;
	if (!query->handle)
		return;
	query->sampled = false;
	if (read_meter(nvml, query->handle, meter) == NVML_GPU_LOST)
		device->health = HEALTH_LOST;
	meter->listed = add_processes(query, &compute, (struct use){ .compute = true });
	add_processes(query, &graphics, (struct use){ .graphics = true });
	add_processes(query, &mps, (struct use){ .compute = true, .mps = true });
}

int gpulock_telemetry_nvidia(struct telemetry *telemetry, struct buffer *buffer)
{
	struct nvml *nvml = &telemetry->nvml;
	int error = nvml->init ? 0 : gpulock_nvml_open(nvml), code;
	struct process_query *query;
	bool answered = false;

	if (error) {
		nvml->init = NULL;
		return error;
	}
	query = malloc(sizeof(*query));
	if (!query)
		return failure_memory();
	query->nvml = nvml;
	query->buffer = buffer;
	query->on_host = gpulock_scan_is_on_host();
	code = gpulock_nvml_find_cards(nvml, telemetry->inventory, telemetry->cards);
	for (size_t i = 0; i < telemetry->selection->count; i++) {
		size_t position = query->device = telemetry->selection->indices[i];
		struct device *device = &telemetry->inventory->devices[position];

		read_device(query, telemetry->cards[position], device,
			    &telemetry->meters[position]);
		answered |= telemetry->cards[position] || device->health;
	}
	free(query);
	return code && !answered ? gpulock_nvml_failure("looking for a GPU", code) : 0;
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
