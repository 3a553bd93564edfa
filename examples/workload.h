/* SPDX-License-Identifier: MIT */
/* What the example tests do on the GPU: something that two cannot do at once. */
#ifndef EXAMPLES_WORKLOAD_H
#define EXAMPLES_WORKLOAD_H

#include <cuda.h>
#include <poll.h>

static inline CUresult hold_memory(CUcontext context)
{
	size_t left = 0, total = 0;
	CUdeviceptr memory = 0;
	CUresult result = cuCtxSetCurrent(context);

	if (!result)
		result = cuMemGetInfo(&left, &total);
	if (!result)
		result = cuMemAlloc(&memory, total / 3 * 2);
	if (result)
		return result;
	poll(NULL, 0, 50); /* a real test would run its kernels here */
	return cuMemFree(memory);
}

/* Uses two thirds of a device's memory for a moment. */
static inline CUresult fill_device(int ordinal)
{
	CUcontext context = NULL;
	CUdevice device = 0;
	CUresult result = cuInit(0);

	if (!result)
		result = cuDeviceGet(&device, ordinal);
	if (!result)
		result = cuDevicePrimaryCtxRetain(&context, device);
	if (result)
		return result;
	result = hold_memory(context);
	cuDevicePrimaryCtxRelease(device);
	return result;
}

#endif
