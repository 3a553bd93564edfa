/* SPDX-License-Identifier: MIT */
/* The Driver API that tests and examples use beyond device/cuda.h, listed the same way. */
#ifndef TESTS_SUPPORT_DOUBLES_COMPUTE_H
#define TESTS_SUPPORT_DOUBLES_COMPUTE_H

#include "device/nvidia/cuda.h"

enum {
	CUDA_BAD_VALUE = 1,
	CUDA_NO_MEMORY = 2,
	CUDA_BAD_PTX = 218,
	CUDA_NO_CONTEXT = 201,
	CUDA_NO_SYMBOL = 500,
};

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

#define COMPUTE_FUNCTIONS(X)                                                                 \
	X(retain, cuDevicePrimaryCtxRetain, (struct CUctx_st **, int))                       \
	X(release, cuDevicePrimaryCtxRelease_v2, (int))                                      \
	X(set_context, cuCtxSetCurrent, (struct CUctx_st *))                                 \
	X(synchronise, cuCtxSynchronize, (void))                                             \
	X(memory_left, cuMemGetInfo_v2, (size_t *, size_t *))                                \
	X(allocate, cuMemAlloc_v2, (unsigned long long *, size_t))                           \
	X(deallocate, cuMemFree_v2, (unsigned long long))                                    \
	X(copy_out, cuMemcpyDtoH_v2, (void *, unsigned long long, size_t))                   \
	X(load, cuModuleLoadData, (struct CUmod_st **, const void *))                        \
	X(find, cuModuleGetFunction, (struct CUfunc_st **, struct CUmod_st *, const char *)) \
	X(launch, cuLaunchKernel,                                                            \
	  (struct CUfunc_st *, unsigned int, unsigned int, unsigned int, unsigned int,       \
	   unsigned int, unsigned int, unsigned int, struct CUstream_st *, void **, void **))

#endif
