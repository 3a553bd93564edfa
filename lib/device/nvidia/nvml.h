/* SPDX-License-Identifier: MIT */
/*
 * The part of NVML that we use, declared here so that building needs no toolkit. The tests compare
 * it with NVIDIA's header. Any call may hang or start threads: see base/child.h.
 */
#ifndef GPULOCK_DEVICE_NVIDIA_NVML_H
#define GPULOCK_DEVICE_NVIDIA_NVML_H

#include <stdbool.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define NVML_TEXT_SIZE 96 /* of a UUID or a name */
#define NVML_UNKNOWN_MEMORY (~0ULL)
#define NVML_NO_INSTANCE (~0U)

enum {
	NVML_OK = 0,
	NVML_UNINITIALISED = 1,
	NVML_BAD_ARGUMENT = 2,
	NVML_UNSUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_NOT_FOUND = 6,
	NVML_TOO_SMALL = 7,
	NVML_NO_POWER = 8,
	NVML_NO_DRIVER = 9,
	NVML_NO_INTERRUPT = 11,
	NVML_NO_LIBRARY = 12,
	NVML_GPU_LOST = 15,
	NVML_NEEDS_RESET = 16,
	NVML_BLOCKED = 17,
	NVML_MISMATCH = 18,
	NVML_NO_GPU = 28,
	NVML_UNKNOWN = 999,
};

enum nvml_compute_mode {
	NVML_ONE_THREAD = 1,
	NVML_PROHIBITED = 2,
	NVML_ONE_PROCESS = 3,
};

enum nvml_switch {
	NVML_ON = 1,
};

enum nvml_peer_way {
	NVML_BY_NVLINK = 2,
};

enum nvml_peer_status {
	NVML_PEERS = 0,
};

/* The ids of fields. */
enum {
	NVML_SENT_KIB = 138,
	NVML_RECEIVED_KIB = 139,
	NVML_SENT_BYTES = 202, /* NVLink 5 has these two */
	NVML_RECEIVED_BYTES = 204,
	NVML_RECOVERY_ACTION = 230,
};

/* The recovery actions that leave a card usable. Any other rules it out. */
enum {
	NVML_NO_RECOVERY = 0,
	NVML_RECOVER_IMEX = 5, /* concerns only memory that is shared between machines */
};

/* The types of fields that hold a count. */
enum {
	NVML_UINT = 1,
	NVML_ULONG = 2,
	NVML_ULLONG = 3,
	NVML_LLONG = 4,
	NVML_INT = 5,
};

#define NVML_ALL_LINKS (~0U)
#define NVML_MAX_LINKS 36

typedef struct nvmlDevice_st *nvml_device;

struct nvml_pci {
	char old_bus_id[16];
	unsigned int domain, bus, device, device_id, subsystem_id;
	char bus_id[32];
};

/* `used` includes what the driver reserves. */
struct nvml_memory {
	unsigned long long total, free, used;
};

#define NVML_MEMORY_V2 0x02000028U
struct nvml_memory_v2 {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

struct nvml_utilisation {
	unsigned int gpu, memory; /* percent */
};

struct nvml_process_v1 {
	unsigned int pid;
	unsigned long long memory;
};

struct nvml_process {
	unsigned int pid;
	unsigned long long memory;
	unsigned int gpu_instance, compute_instance;
};

/* What early R535 drivers write for each process in a _v3 list. */
#define NVML_WIDE_PROCESS_SIZE 32

struct nvml_sample {
	unsigned int pid;
	unsigned long long time_us;
	unsigned int compute, memory, encoder, decoder; /* percent */
};

struct nvml_field {
	unsigned int id, scope;
	long long time_us, latency_us;
	int type, code;
	union {
		unsigned int narrow;
		unsigned long native;
		unsigned long long wide;
	} value;
};

/* X(member, symbol, parameters). Each returns one of the codes above. */
#define NVML_FUNCTIONS(X)                                                                       \
	X(init, nvmlInit_v2, (void))                                                            \
	X(count, nvmlDeviceGetCount_v2, (unsigned int *))                                       \
	X(by_index, nvmlDeviceGetHandleByIndex_v2, (unsigned int, nvml_device *))               \
	X(uuid, nvmlDeviceGetUUID, (nvml_device, char *, unsigned int))                         \
	X(compute_mode, nvmlDeviceGetComputeMode, (nvml_device, enum nvml_compute_mode *))      \
	X(fields, nvmlDeviceGetFieldValues, (nvml_device, int, struct nvml_field *))            \
	X(peer_status, nvmlDeviceGetP2PStatus,                                                  \
	  (nvml_device, nvml_device, enum nvml_peer_way, enum nvml_peer_status *))              \
	X(own_numa_node, nvmlDeviceGetNumaNodeId, (nvml_device, unsigned int *))                \
	X(display, nvmlDeviceGetDisplayActive, (nvml_device, enum nvml_switch *))               \
	X(by_uuid, nvmlDeviceGetHandleByUUID, (const char *, nvml_device *))                    \
	X(name, nvmlDeviceGetName, (nvml_device, char *, unsigned int))                         \
	X(minor, nvmlDeviceGetMinorNumber, (nvml_device, unsigned int *))                       \
	X(pci, nvmlDeviceGetPciInfo_v3, (nvml_device, struct nvml_pci *))                       \
	X(mig_mode, nvmlDeviceGetMigMode, (nvml_device, unsigned int *, unsigned int *))        \
	X(mig_slots, nvmlDeviceGetMaxMigDeviceCount, (nvml_device, unsigned int *))             \
	X(mig_by_index, nvmlDeviceGetMigDeviceHandleByIndex,                                    \
	  (nvml_device, unsigned int, nvml_device *))                                           \
	X(gpu_instance, nvmlDeviceGetGpuInstanceId, (nvml_device, unsigned int *))              \
	X(compute_instance, nvmlDeviceGetComputeInstanceId, (nvml_device, unsigned int *))      \
	X(memory, nvmlDeviceGetMemoryInfo, (nvml_device, struct nvml_memory *))                 \
	X(memory_v2, nvmlDeviceGetMemoryInfo_v2, (nvml_device, struct nvml_memory_v2 *))        \
	X(utilisation, nvmlDeviceGetUtilizationRates, (nvml_device, struct nvml_utilisation *)) \
	X(samples, nvmlDeviceGetProcessUtilization,                                             \
	  (nvml_device, struct nvml_sample *, unsigned int *, unsigned long long))              \
	X(compute_v1, nvmlDeviceGetComputeRunningProcesses,                                     \
	  (nvml_device, unsigned int *, struct nvml_process_v1 *))                              \
	X(compute_v2, nvmlDeviceGetComputeRunningProcesses_v2,                                  \
	  (nvml_device, unsigned int *, struct nvml_process *))                                 \
	X(compute_v3, nvmlDeviceGetComputeRunningProcesses_v3,                                  \
	  (nvml_device, unsigned int *, struct nvml_process *))                                 \
	X(graphics_v1, nvmlDeviceGetGraphicsRunningProcesses,                                   \
	  (nvml_device, unsigned int *, struct nvml_process_v1 *))                              \
	X(graphics_v2, nvmlDeviceGetGraphicsRunningProcesses_v2,                                \
	  (nvml_device, unsigned int *, struct nvml_process *))                                 \
	X(graphics_v3, nvmlDeviceGetGraphicsRunningProcesses_v3,                                \
	  (nvml_device, unsigned int *, struct nvml_process *))                                 \
	X(mps_v1, nvmlDeviceGetMPSComputeRunningProcesses,                                      \
	  (nvml_device, unsigned int *, struct nvml_process_v1 *))                              \
	X(mps_v2, nvmlDeviceGetMPSComputeRunningProcesses_v2,                                   \
	  (nvml_device, unsigned int *, struct nvml_process *))                                 \
	X(mps_v3, nvmlDeviceGetMPSComputeRunningProcesses_v3,                                   \
	  (nvml_device, unsigned int *, struct nvml_process *))

/* The functions up to `uuid` are always there. Any other may be NULL. */
struct nvml {
#define X(member, symbol, parameters) int(*member) parameters; /* NOLINT(*-macro-parentheses) */
	NVML_FUNCTIONS(X)
#undef X
	bool wide_processes; /* see NVML_WIDE_PROCESS_SIZE */
};

/*
 * Loads and initialises NVML; the library then stays loaded. -ENOENT if it is missing, is the
 * toolkit's stub or has no driver to talk to; -ENODEV if it finds no GPU; else -EIO.
 */
int gpulock_nvml_open(struct nvml *nvml);

/* Adds up those of the fields that can be read. False if none can. */
bool gpulock_nvml_read_fields(const struct nvml *nvml, nvml_device handle,
			      struct nvml_field *fields, int count, unsigned long long *sum);

/* Sets a message that says `doing` failed with `code`, and yields -EIO. */
int gpulock_nvml_failure(const char *doing, int code);

#endif
