# SPDX-License-Identifier: MIT
"""Stands for your GPU code. It uses the CUDA driver directly, so the examples need no framework."""

from ctypes import CDLL, byref, c_int, c_size_t, c_uint64, c_void_p


def call(function, *arguments):
    result = function(*arguments)
    if result:
        raise RuntimeError(f"{function.__name__} failed with CUDA error {result}")


def fill(ordinal, share):
    """Allocates a share of a GPU's memory and frees it. Returns how many bytes that was."""
    cuda = CDLL("libcuda.so.1")
    device, context, total, memory = c_int(), c_void_p(), c_size_t(), c_uint64()
    call(cuda.cuInit, 0)
    call(cuda.cuDeviceGet, byref(device), ordinal)
    call(cuda.cuDeviceTotalMem_v2, byref(total), device)
    call(cuda.cuDevicePrimaryCtxRetain, byref(context), device)
    try:
        size = int(total.value * share)
        call(cuda.cuCtxSetCurrent, context)
        call(cuda.cuMemAlloc_v2, byref(memory), c_size_t(size))
        call(cuda.cuCtxSynchronize)
        call(cuda.cuMemFree_v2, memory)
    finally:
        call(cuda.cuDevicePrimaryCtxRelease_v2, device)
    return size
