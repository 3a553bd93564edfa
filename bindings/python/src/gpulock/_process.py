# SPDX-License-Identifier: MIT
"""This process: its ancestors, and the GPU runtimes that it has loaded."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Iterator


def ancestors() -> Iterator[tuple[int, bytes]]:
    """The PID and name of each, nearest first."""
    pid = os.getppid()
    with contextlib.suppress(OSError):
        while pid:
            with open(f"/proc/{pid}/stat", "rb") as file:
                start, _, rest = file.read().rpartition(b")")
            yield pid, start.partition(b"(")[2]
            pid = int(rest.split()[1])


def _cuda_has_started() -> bool:
    """The driver counts its devices only after cuInit(). This neither loads nor starts it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD | os.RTLD_LAZY)
        return not driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int()))
    except (OSError, AttributeError):
        return False


def _rocm_has_started() -> bool:
    """Any call would start ROCm, but once it runs it keeps this node open."""
    with contextlib.suppress(OSError):
        for fd in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/self/fd/{fd}") == "/dev/kfd":
                    return True
    return False


def has_read_masks() -> bool:
    """A GPU runtime reads the masks once, when it starts, whichever framework starts it."""
    return _cuda_has_started() or _rocm_has_started()


def forget_device_count() -> None:
    """Older releases of PyTorch remember their first count, even one made before CUDA starts."""
    count = getattr(sys.modules.get("torch.cuda"), "device_count", None)
    getattr(count, "cache_clear", lambda: None)()


def empty_torch_cache() -> None:
    """Or else the next holder would find the card's memory taken."""
    cuda = sys.modules.get("torch.cuda")
    if cuda and cuda.is_initialized():
        gc.collect()
        cuda.empty_cache()
