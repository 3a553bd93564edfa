/* SPDX-License-Identifier: MIT */
/*
 * The part of the CUDA Driver API that we use, declared here so that building needs no toolkit.
 * The tests compare it with NVIDIA's header.
 */
#ifndef GPULOCK_DEVICE_NVIDIA_CUDA_H
#define GPULOCK_DEVICE_NVIDIA_CUDA_H

#include "device/vendor.h"

#define CUDA_LIBRARY "libcuda.so.1"

enum {
	CUDA_OLD_STUB = -1,
	CUDA_OK = 0,
	CUDA_UNINITIALISED = 3,
	CUDA_STUB = 34,
	CUDA_DRIVER_TOO_OLD = 36,
	CUDA_UNAVAILABLE = 46,
	CUDA_NO_DEVICE = 100,
	CUDA_BAD_DEVICE = 101,
	CUDA_UNLICENSED = 102,
	CUDA_NOT_READY = 802,
	CUDA_MISMATCH = 803,
	CUDA_NOT_COMPATIBLE = 804,
	CUDA_NO_MPS = 805,
};

struct cuda_uuid {
	unsigned char bytes[16];
};

/* X(member, symbol, parameters). Each returns one of the codes above, or another CUresult. */
#define CUDA_FUNCTIONS(X)                                        \
	X(init, cuInit, (unsigned int))                          \
	X(count, cuDeviceGetCount, (int *))                      \
	X(get, cuDeviceGet, (int *, int))                        \
	X(name, cuDeviceGetName, (char *, int, int))             \
	X(memory, cuDeviceTotalMem_v2, (size_t *, int))          \
	X(card_uuid, cuDeviceGetUuid, (struct cuda_uuid *, int)) \
	X(uuid, cuDeviceGetUuid_v2, (struct cuda_uuid *, int))

enum cuda_view {
	CUDA_IF_RUNNING, /* only if the caller has initialised CUDA; else -EAGAIN */
	CUDA_AS_MASKED, /* what the caller sees, or would see */
	CUDA_UNMASKED, /* all, in PCI order, unless the caller has initialised CUDA */
};

/*
 * Lists CUDA's devices by ordinal, without initialising it in the caller. -ENOENT if there is no
 * library, -ENOEXEC if it is the stub, -ENODEV if there is no device, and -EIO if it is broken.
 */
int gpulock_cuda_list(const struct search *search, enum cuda_view view, struct inventory *list);

static inline bool cuda_is_stub(int code)
{
	return code == CUDA_STUB || code == CUDA_OLD_STUB;
}

#endif
