"""NVIDIA's two libraries through ctypes, for a word that no framework has passed on."""

import ctypes
import functools
import uuid
from ctypes import byref, c_size_t, c_uint, c_ulonglong, c_void_p

NO_MEMORY = 2

library = functools.lru_cache(maxsize=None)(ctypes.CDLL)


def call(name, *arguments):
    soname = "libnvidia-ml.so.1" if name.startswith("nvml") else "libcuda.so.1"
    code = getattr(library(soname), name)(*arguments)
    if name == "cuMemAlloc_v2" and code == NO_MEMORY:
        raise MemoryError("out of memory")
    if code:
        raise RuntimeError(f"{name} gave {code}")


def start_nvml():
    call("nvmlInit_v2")


def count_by_nvml():
    count, card = c_uint(), c_void_p()
    call("nvmlDeviceGetCount_v2", byref(count))
    call("nvmlDeviceGetHandleByIndex_v2", 0, byref(card))
    call("nvmlDeviceGetUUID", card, ctypes.create_string_buffer(96), 96)
    return count.value


def start_cuda():
    call("cuInit", 0)


def start_context():
    context = c_void_p()
    start_cuda()
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)


def first_uuid():
    raw = ctypes.create_string_buffer(16)
    start_cuda()
    call("cuDeviceGetUuid_v2", raw, 0)
    return uuid.UUID(bytes=raw.raw)


def memory():
    """What is free on the card, and all of it."""
    free, total = c_size_t(), c_size_t()
    start_context()
    call("cuMemGetInfo_v2", byref(free), byref(total))
    return free.value, total.value


def allocate(size):
    address = c_ulonglong()
    start_context()
    call("cuMemAlloc_v2", byref(address), c_size_t(size))
    return address


def free(address):
    call("cuMemFree_v2", address)
