# SPDX-License-Identifier: MIT
"""The parts of gpulock.h that the package uses. ctypes lets other threads run during each call."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint, c_void_p
from typing import Any

SONAME = "libgpulock.so.1"

progress_fn = ctypes.CFUNCTYPE(c_int, c_void_p, c_int64, c_int, c_char_p)

# The result, then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "gpulock_version": (c_char_p,),
    "gpulock_message": (c_char_p,),
    "gpulock_request_new": (c_int, POINTER(c_void_p)),
    "gpulock_request_free": (None, c_void_p),
    "gpulock_request_parse": (c_int, c_void_p, c_char_p, c_char_p),
    "gpulock_request_set_shared": (c_int, c_void_p),
    "gpulock_request_set_flags": (c_int, c_void_p, c_uint),
    "gpulock_request_set_cancel_fd": (c_int, c_void_p, c_int),
    "gpulock_request_set_progress": (c_int, c_void_p, progress_fn, c_void_p),
    "gpulock_acquire": (c_int, c_void_p, POINTER(c_void_p)),
    "gpulock_release": (c_int, c_void_p),
    "gpulock_lock_count": (c_int, c_void_p),
    "gpulock_lock_id": (c_char_p, c_void_p, c_int),
    "gpulock_lock_ordinal": (c_int, c_void_p, c_int),
    "gpulock_lock_warning": (c_char_p, c_void_p),
    "gpulock_lock_environment": (c_int, c_void_p, POINTER(POINTER(c_char_p))),
    "gpulock_probe": (c_int, c_int, POINTER(c_int)),
    "gpulock_status_json": (c_int, POINTER(c_char_p)),
}


def _load() -> ctypes.CDLL:
    """A wheel carries the library. Without that copy, the system's serves."""
    bundled = os.path.join(os.path.dirname(os.path.abspath(__file__)), SONAME)
    try:
        library = ctypes.CDLL(bundled if os.path.exists(bundled) else SONAME)
    except OSError as error:
        raise ImportError(f"{error}; build the gpulock package on this machine") from None
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


lib = _load()
# Looked up in the whole process, where another allocator may have replaced libc's.
free = ctypes.CFUNCTYPE(None, c_void_p)(("free", ctypes.CDLL(None)))


def message() -> str:
    text: bytes = lib.gpulock_message()
    return text.decode(errors="replace")
