// SPDX-License-Identifier: MIT
/* libnvidia-ml.so.1: see state.h. Instance N is GPU instance N + 1, in slot N + 1. */
#include "device/nvidia/nvml.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "state.h"

#define X(member, symbol, parameters) int symbol parameters; /* NOLINT(*-macro-parentheses) */
NVML_FUNCTIONS(X)
#undef X

/* NVML's state does not survive a fork. */
static atomic_int initialised_in;

static nvml_device handle_of(int gpu, int instance)
{
	return (nvml_device)(uintptr_t)((gpu + 1) << 8 | (instance + 1));
}

static struct unit unit_of(nvml_device handle)
{
	return (struct unit){ (int)((uintptr_t)handle >> 8) - 1,
			      (int)((uintptr_t)handle & 255) - 1 };
}

static const struct gpu *gpu_of(nvml_device handle)
{
	return &state.gpus[unit_of(handle).gpu];
}

static int enter(const char *function, nvml_device handle)
{
	int code = double_enter(function), gpu = unit_of(handle).gpu;

	if (code || initialised_in != getpid())
		return code ? code : NVML_UNINITIALISED;
	return gpu < 0 || gpu >= state.gpu_count ? NVML_BAD_ARGUMENT : gpu_of(handle)->error;
}

static int enter_system(const char *function)
{
	int code = double_enter(function);

	return code ? code : initialised_in == getpid() ? NVML_OK : NVML_UNINITIALISED;
}

static int give_text(const char *text, char *out, unsigned int size)
{
	return snprintf(out, size, "%s", text) < (int)size ? NVML_OK : NVML_TOO_SMALL;
}

static void uuid_of(struct unit unit, char uuid[NVML_TEXT_SIZE])
{
	if (state.old_mig && unit.instance != WHOLE)
		snprintf(uuid, NVML_TEXT_SIZE, "MIG-" DOUBLE_GPU_UUID "/%d/0", unit.gpu,
			 unit.instance + 1);
	else
		double_uuid(unit, uuid);
	if (state.untagged)
		memmove(uuid, uuid + strlen("GPU-"), strlen(uuid) - strlen("GPU-") + 1);
}

int nvmlInit_v2(void)
{
	int code = double_enter(__func__);

	if (!code)
		initialised_in = getpid();
	return code;
}

int nvmlDeviceGetCount_v2(unsigned int *count)
{
	int code = enter_system(__func__);

	if (!code)
		*count = state.gpu_count;
	return code;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvml_device *handle)
{
	int code = enter(__func__, handle_of((int)index, WHOLE));

	if (!code)
		*handle = handle_of((int)index, WHOLE);
	return code;
}

int nvmlDeviceGetHandleByUUID(const char *wanted, nvml_device *handle)
{
	int code = enter_system(__func__);
	char uuid[NVML_TEXT_SIZE];

	for (int gpu = 0; gpu < state.gpu_count; gpu++)
		if (state.gpus[gpu].error == NVML_GPU_LOST)
			return NVML_GPU_LOST;
	for (int gpu = 0; gpu < state.gpu_count && !code; gpu++) {
		for (int i = WHOLE; i == WHOLE || i < state.gpus[gpu].instances; i++) {
			uuid_of((struct unit){ gpu, i }, uuid);
			if (!strcmp(uuid, wanted)) {
				*handle = handle_of(gpu, i);
				return state.gpus[gpu].error;
			}
		}
	}
	return code ? code : NVML_NOT_FOUND;
}

int nvmlDeviceGetUUID(nvml_device handle, char *out, unsigned int size)
{
	int code = enter(__func__, handle);
	char uuid[NVML_TEXT_SIZE];

	if (code)
		return code;
	uuid_of(unit_of(handle), uuid);
	return give_text(uuid, out, size);
}

int nvmlDeviceGetName(nvml_device handle, char *out, unsigned int size)
{
	int code = enter(__func__, handle);

	return code ? code : give_text(gpu_of(handle)->name, out, size);
}

int nvmlDeviceGetMinorNumber(nvml_device handle, unsigned int *minor)
{
	int code = enter(__func__, handle);

	if (!code)
		*minor = unit_of(handle).gpu;
	return code;
}

int nvmlDeviceGetPciInfo_v3(nvml_device handle, struct nvml_pci *pci)
{
	int code = enter(__func__, handle);

	if (code)
		return code;
	*pci = (struct nvml_pci){ .bus = gpu_of(handle)->bus };
	snprintf(pci->bus_id, sizeof(pci->bus_id), "00000000:%02X:00.0", pci->bus);
	return NVML_OK;
}

int nvmlDeviceGetMigMode(nvml_device handle, unsigned int *current, unsigned int *pending)
{
	int code = enter(__func__, handle);

	if (code || gpu_of(handle)->instances == WHOLE)
		return code ? code : NVML_UNSUPPORTED;
	*current = *pending = 1;
	return NVML_OK;
}

int nvmlDeviceGetMaxMigDeviceCount(nvml_device handle, unsigned int *slots)
{
	int code = enter(__func__, handle);

	if (!code)
		*slots = gpu_of(handle)->instances == WHOLE ? 0 : MAX_INSTANCES + 1;
	return code;
}

int nvmlDeviceGetMigDeviceHandleByIndex(nvml_device card, unsigned int slot, nvml_device *handle)
{
	int code = enter(__func__, card);

	if (code || !slot || (int)slot > gpu_of(card)->instances)
		return code ? code : NVML_NOT_FOUND;
	*handle = handle_of(unit_of(card).gpu, (int)slot - 1);
	return NVML_OK;
}

static int give_instance_id(const char *function, nvml_device handle, int value, unsigned int *id)
{
	int code = enter(function, handle);

	if (code || unit_of(handle).instance == WHOLE)
		return code ? code : NVML_UNSUPPORTED;
	*id = value;
	return NVML_OK;
}

int nvmlDeviceGetGpuInstanceId(nvml_device handle, unsigned int *id)
{
	return give_instance_id(__func__, handle, unit_of(handle).instance + 1, id);
}

int nvmlDeviceGetComputeInstanceId(nvml_device handle, unsigned int *id)
{
	return give_instance_id(__func__, handle, 0, id);
}

/* A question finds some one lock in a range, so there may be more on either side of it. */
static void add_allocations(int fd, struct unit unit, int64_t start, int64_t end)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };

	if (start >= end || fcntl(fd, F_OFD_GETLK, &range) || range.l_type == F_UNLCK)
		return;
	state.gpus[unit.gpu].used += range.l_len;
	state.users[state.user_count++] = (struct user){
		.pid = state.one_pid ? state.one_pid : range.l_pid,
		.gpu = unit.gpu,
		.instance = unit.instance,
		.load = state.working ? 100 : 0,
		.memory = range.l_len,
	};
	add_allocations(fd, unit, start, range.l_start);
	add_allocations(fd, unit, range.l_start + range.l_len, end);
}

static int enter_for_use(const char *function, nvml_device handle)
{
	const char *path = getenv("DOUBLE_MEMORY");
	int code = enter(function, handle),
	    fd = code || !path ? -1 : open(path, O_RDWR | O_CLOEXEC);
	struct unit unit = unit_of(handle);

	if (fd < 0)
		return code;
	add_allocations(fd, unit, double_memory_start(unit),
			double_memory_start(unit) + (int64_t)double_memory(unit));
	close(fd);
	return NVML_OK;
}

static int give_memory(const char *function, nvml_device handle, struct nvml_memory *memory)
{
	int code = enter_for_use(function, handle);

	if (code || gpu_of(handle)->memory == NVML_UNKNOWN_MEMORY)
		return code ? code : NVML_UNSUPPORTED;
	memory->total = double_memory(unit_of(handle));
	memory->used = gpu_of(handle)->used;
	memory->free = memory->total - memory->used;
	return NVML_OK;
}

int nvmlDeviceGetMemoryInfo(nvml_device handle, struct nvml_memory *memory)
{
	return give_memory(__func__, handle, memory);
}

int nvmlDeviceGetMemoryInfo_v2(nvml_device handle, struct nvml_memory_v2 *memory)
{
	struct nvml_memory plain;
	int code = give_memory(__func__, handle, &plain);

	if (code || memory->version != NVML_MEMORY_V2)
		return code ? code : NVML_BAD_ARGUMENT;
	*memory = (struct nvml_memory_v2){ NVML_MEMORY_V2, plain.total, 0, plain.free, plain.used };
	return NVML_OK;
}

static int enter_for_detail(const char *function, nvml_device handle)
{
	int code = enter(function, handle);

	return code ? code : gpu_of(handle)->curt ? NVML_UNKNOWN : NVML_OK;
}

int nvmlDeviceGetComputeMode(nvml_device handle, enum nvml_compute_mode *mode)
{
	int code = enter_for_detail(__func__, handle);

	if (!code)
		*mode = gpu_of(handle)->mode;
	return code;
}

int nvmlDeviceGetDisplayActive(nvml_device handle, enum nvml_switch *active)
{
	int code = enter_for_detail(__func__, handle);

	if (!code)
		*active = gpu_of(handle)->display;
	return code;
}

int nvmlDeviceGetNumaNodeId(nvml_device handle, unsigned int *node)
{
	int code = enter_for_detail(__func__, handle);

	if (code || !gpu_of(handle)->own_node)
		return code ? code : NVML_UNSUPPORTED;
	*node = 1;
	return NVML_OK;
}

int nvmlDeviceGetP2PStatus(nvml_device a, nvml_device b, enum nvml_peer_way way,
			   enum nvml_peer_status *status)
{
	const int unsupported = 5;
	int code = enter_for_detail(__func__, a);

	if (code || gpu_of(b)->curt)
		return code ? code : NVML_UNKNOWN;
	*status = way != NVML_BY_NVLINK ||
				  (gpu_of(a)->nvlink && gpu_of(a)->nvlink == gpu_of(b)->nvlink)
			  ? NVML_PEERS
			  : unsupported;
	return NVML_OK;
}

/* A card with NVLink 5 has two links, which share its traffic. */
static int give_field(const struct gpu *gpu, struct nvml_field *field)
{
	bool sent = field->id == NVML_SENT_KIB || field->id == NVML_SENT_BYTES;
	uint64_t bytes = sent ? gpu->sent : gpu->received;

	field->type = NVML_ULLONG;
	field->value.wide = ~0ULL;
	switch (field->id) {
	case NVML_RECOVERY_ACTION:
		field->type = NVML_UINT;
		field->value.narrow = gpu->recovery;
		return NVML_OK;
	case NVML_SENT_KIB:
	case NVML_RECEIVED_KIB:
		field->value.wide = bytes >> 10;
		return gpu->nvlink && !gpu->nvlink5 && field->scope == NVML_ALL_LINKS
			       ? NVML_OK
			       : NVML_UNSUPPORTED;
	case NVML_SENT_BYTES:
	case NVML_RECEIVED_BYTES:
		field->value.wide = bytes / 2;
		/* The first link, and the last that the newest cards have. */
		return gpu->nvlink5 && (field->scope == 0 || field->scope == 35) ? NVML_OK
										 : NVML_UNSUPPORTED;
	default:
		return NVML_UNSUPPORTED;
	}
}

int nvmlDeviceGetFieldValues(nvml_device handle, int count, struct nvml_field *fields)
{
	int code = enter_for_detail(__func__, handle);

	for (int i = 0; !code && i < count; i++)
		fields[i].code = give_field(gpu_of(handle), &fields[i]);
	return code;
}

/* Nothing measures load in MIG mode. */
static int enter_for_load(const char *function, nvml_device handle)
{
	int code = enter_for_use(function, handle);

	return code ? code : gpu_of(handle)->instances == WHOLE ? NVML_OK : NVML_UNSUPPORTED;
}

int nvmlDeviceGetUtilizationRates(nvml_device handle, struct nvml_utilisation *rates)
{
	int code = enter_for_load(__func__, handle);

	if (!code)
		*rates = (struct nvml_utilisation){ state.working ? 100 : gpu_of(handle)->load, 0 };
	return code;
}

static bool is_on(const struct user *user, nvml_device handle)
{
	struct unit unit = unit_of(handle);

	return user->gpu == unit.gpu && (unit.instance == WHOLE || unit.instance == user->instance);
}

/* Only processes that were busy have a sample, and having none is an error. */
int nvmlDeviceGetProcessUtilization(nvml_device handle, struct nvml_sample *samples,
				    unsigned int *count, unsigned long long since)
{
	unsigned int room = samples ? *count : 0;
	int code = enter_for_load(__func__, handle);

	if (code)
		return code;
	*count = 0;
	for (const struct user *user = state.users; user < state.users + state.user_count; user++)
		if (is_on(user, handle) && user->load && (*count)++ < room)
			samples[*count - 1] = (struct nvml_sample){ .pid = user->pid,
								    .time_us = since + 1,
								    .compute = user->load };
	return !*count ? NVML_NOT_FOUND : *count > room ? NVML_TOO_SMALL : NVML_OK;
}

/* The older, shorter record is the start of the newer one. */
static int list_users(const char *function, nvml_device handle, unsigned int *count, void *records,
		      size_t size)
{
	bool graphics = strstr(function, "Graphics"), mps = strstr(function, "MPS");
	unsigned int room = records ? *count : 0;
	int code = enter_for_use(function, handle);

	if (code)
		return code;
	*count = 0;
	for (const struct user *user = state.users; user < state.users + state.user_count; user++) {
		struct nvml_process record = { user->pid, user->memory, user->instance + 1, 0 };

		if (!is_on(user, handle) || user->graphics != graphics || user->mps != mps)
			continue;
		if (user->instance == WHOLE)
			record.gpu_instance = record.compute_instance = NVML_NO_INSTANCE;
		if ((*count)++ < room)
			memcpy((char *)records + (*count - 1) * size, &record,
			       MIN(size, sizeof(record)));
	}
	return *count > room ? NVML_TOO_SMALL : NVML_OK;
}

/* A second build plays an early R535 driver, which has this symbol and wider _v3 records. */
#ifdef EARLY_R535
int nvmlDeviceGetConfComputeMemSizeInfo;
#define RECORD_SIZE(records) (strstr(__func__, "_v3") ? 32 : sizeof(*(records)))
#else
#define RECORD_SIZE(records) sizeof(*(records))
#endif

#define DEFINE_LIST(function, record)                                                      \
	int function(nvml_device handle, unsigned int *count, struct record *records)      \
	{                                                                                  \
		return list_users(__func__, handle, count, records, RECORD_SIZE(records)); \
	}

DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses, nvml_process_v1)
DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses_v2, nvml_process)
DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses_v3, nvml_process)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses, nvml_process_v1)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, nvml_process)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, nvml_process)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses, nvml_process_v1)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvml_process)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvml_process)
