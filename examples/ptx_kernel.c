// SPDX-License-Identifier: MIT
/*
 * Lock a GPU and run a kernel on it through the Driver API. Exits 77, which test runners take as a
 * skip, if there is no GPU or only the toolkit's stub.
 *
 *   cc ptx_kernel.c -I/usr/local/cuda/include -L/usr/local/cuda/lib64/stubs -lgpulock -lcuda
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda.h>
#include <gpulock.h>

#define THREADS 8

/* out[thread] = thread * thread */
static const char ptx[] = ".version 6.3\n"
			  ".target sm_50\n"
			  ".address_size 64\n"
			  ".visible .entry square(.param .u64 out) {\n"
			  "  .reg .u32 %thread, %value;\n"
			  "  .reg .u64 %address;\n"
			  "  ld.param.u64 %address, [out];\n"
			  "  cvta.to.global.u64 %address, %address;\n"
			  "  mov.u32 %thread, %tid.x;\n"
			  "  mad.wide.u32 %address, %thread, 4, %address;\n"
			  "  mul.lo.u32 %value, %thread, %thread;\n"
			  "  st.global.u32 [%address], %value;\n"
			  "  ret;\n"
			  "}\n";

/* Exiting releases the lock too. */
static void check(CUresult result, const char *call)
{
	if (result == CUDA_SUCCESS)
		return;
	fprintf(stderr, "%s: error %d\n", call, result);
	exit(1);
}
#define CHECK(call) check(call, #call)

static void square(int ordinal, unsigned int results[THREADS])
{
	CUdeviceptr out;
	CUfunction kernel;
	CUcontext context;
	CUmodule module;
	CUdevice device;
	void *arguments[] = { &out };

	CHECK(cuInit(0));
	CHECK(cuDeviceGet(&device, ordinal));
	CHECK(cuDevicePrimaryCtxRetain(&context, device));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuModuleLoadData(&module, ptx));
	CHECK(cuModuleGetFunction(&kernel, module, "square"));
	CHECK(cuMemAlloc(&out, THREADS * sizeof(*results)));
	CHECK(cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL));
	CHECK(cuCtxSynchronize());
	CHECK(cuMemcpyDtoH(results, out, THREADS * sizeof(*results)));
	/* The next holder needs the memory, so give it back before the lock. */
	CHECK(cuMemFree(out));
	CHECK(cuDevicePrimaryCtxRelease(device));
}

int main(void)
{
	unsigned int results[THREADS];
	struct gpulock_lock *lock;
	int error = gpulock_probe(1, NULL);

	if (error == -ENODEV) {
		printf("skip: %s\n", gpulock_message());
		return 77;
	}
	if (error || device_lock(0, &lock)) {
		fprintf(stderr, "%s\n", gpulock_message());
		return 1;
	}
	square(0, results);
	printf("%s:", gpulock_lock_id(lock, 0));
	device_unlock(lock);

	for (int i = 0; i < THREADS; i++)
		printf(" %u", results[i]);
	printf("\n");
	return 0;
}
