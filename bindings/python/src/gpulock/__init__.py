# SPDX-License-Identifier: MIT
"""Take turns on a GPU.

with gpulock.device_lock(0):
    train()
"""

from ._async import acquire_async
from ._errors import (
    AccessError,
    BusyError,
    Error,
    NoDeviceError,
    RequestError,
    TimedOutError,
)
from ._library import lib as _lib
from ._lock import Lock, acquire, device_lock, held, named_lock
from ._machine import Probe, State, probe, status
from ._rlock import RLock
from ._use import use

__version__: str = _lib.gpulock_version().decode()

__all__ = [
    "AccessError",
    "BusyError",
    "Error",
    "Lock",
    "NoDeviceError",
    "Probe",
    "RLock",
    "RequestError",
    "State",
    "TimedOutError",
    "acquire",
    "acquire_async",
    "device_lock",
    "held",
    "named_lock",
    "probe",
    "status",
    "use",
]
