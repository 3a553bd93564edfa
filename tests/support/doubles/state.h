/* SPDX-License-Identifier: MIT */
/*
 * Doubles of libcuda.so.1, libnvidia-ml.so.1 and nvidia-smi. To switch them on:
 *
 *   unset GPULOCK_DEVICES
 *   export LD_LIBRARY_PATH=$(doubles) DOUBLE_MACHINE='gpu; gpu memory=80G'
 *
 * DOUBLE_MACHINE is a description, or the absolute path of one that is read again at every call.
 * Without it there is one GPU. Statements end at a semicolon or a newline:
 *
 *   gpu [name=A_B] [memory=24G] [used=0] [load=0] [speed=0] [mig=INSTANCES] [error=NVML_CODE]
 *       [bus=PCI_BUS] [mode=COMPUTE_MODE] [recovery=ACTION] [own_node=1] [curt=1]
 *       [nvlink=GROUP] [sent=0] [received=0] [nvlink5=1] [display=1]
 *   process pid=PID [gpu=0] [instance=N] [memory=0] [load=0] [graphics=1] [mps=1]
 *   fail PREFIX CODE   functions whose names start with PREFIX return CODE
 *   hang PREFIX        they block for as long as the description says so
 *   slow PREFIX MS     they take so many milliseconds
 *   cold MS            so does starting a library, unless some process has one started
 *   working            for a second after any launch, every card and allocation has full load
 *   stub               both libraries act like the toolkit's stubs
 *   old_mig            instances have the names that drivers before R470 gave them
 *   untagged           NVML's UUIDs lack their "GPU-", as on Jetson
 *   no_hook            cuInit() does not call the library in CUDA_INJECTION64_PATH
 *   late_hook          it calls that only after it has read the mask
 *   one_pid PID        NVML gives this for every process that allocates, as under gVisor
 *
 * GPU N, from 0, has minor N, PCI bus N + 1 and the UUID below. A name's "_" is a space. CUDA puts
 * a higher `speed` first, and does not see a card that has an `error`. memory=? is unknown.
 * Cards with the same `nvlink` are linked, and have counters. A `curt` card answers no question
 * about its mode, fields or links.
 *
 * DOUBLE_LOG names a file that gets "PID FUNCTION" for each call. DOUBLE_MEMORY names one through
 * which processes share the cards' memory, so that cuMemAlloc() can run out and NVML lists them.
 * `cold` and `working` need that file.
 *
 * On a machine with a real GPU, /proc still shows that one: see support/machine.h.
 */
#ifndef TESTS_SUPPORT_DOUBLES_STATE_H
#define TESTS_SUPPORT_DOUBLES_STATE_H

#include <stdbool.h>
#include <stdint.h>

#define DOUBLE_GPU_UUID "GPU-aaaa%04x-1111-2222-3333-444455556666" /* GPU */
#define DOUBLE_MIG_UUID "MIG-bbbb%02x%02x-1111-2222-3333-444455556666" /* GPU, instance */
#define DOUBLE_NAME "NVIDIA Double"

#define MAX_GPUS 160
#define MAX_INSTANCES 7
#define WHOLE (-1)

struct gpu {
	char name[64];
	uint64_t memory, used;
	uint64_t sent, received;
	int load, speed, error, bus, mode, recovery, own_node, curt, nvlink, nvlink5, display;
	int instances; /* WHOLE if MIG is off */
};

struct user {
	int pid, gpu, instance, load, graphics, mps;
	uint64_t memory;
};

/* A card, or one of its instances. */
struct unit {
	int gpu, instance;
};

struct state {
	int gpu_count, user_count;
	struct gpu gpus[MAX_GPUS];
	struct user users[512];
	bool old_mig, untagged, working, no_hook, late_hook;
	int one_pid;
};

#pragma GCC visibility push(hidden)

/* As of this thread's last call. */
extern _Thread_local struct state state;

/* Starts a call: logs it, reads the description, perhaps hangs. Returns a forced error, or 0. */
int double_enter(const char *function);

void double_uuid(struct unit unit, char uuid[96]);
uint64_t double_memory(struct unit unit);
/* Where the bytes of DOUBLE_MEMORY that stand for it begin. Allocations are locks on those. */
int64_t double_memory_start(struct unit unit);

#pragma GCC visibility pop

#endif
