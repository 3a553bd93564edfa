# SPDX-License-Identifier: MIT
"""Looking at the machine without locking anything."""

from __future__ import annotations

import enum
import errno
import json
from ctypes import byref, c_char_p, c_int
from dataclasses import dataclass
from typing import Any

from ._errors import RequestError, check
from ._library import free, lib, message


class State(enum.Enum):
    """What the probe found."""

    USABLE = 0
    NO_DRIVER = 1
    STUB = 2
    NO_DEVICE = 3
    BROKEN_HOST = 4


@dataclass(frozen=True)
class Probe:
    """True if the GPUs are usable. If not, a test should skip when `skip` is set, or else fail."""

    state: State
    skip: bool
    message: str

    def __bool__(self) -> bool:
        return self.state is State.USABLE


def probe(count: int = 1) -> Probe:
    """Are `count` GPUs usable? The driver is asked in a child process, each time."""
    if count < 1 or c_int(count).value != count:
        raise RequestError(errno.EINVAL, f"cannot look for {count} GPUs")
    state = c_int()
    result = lib.gpulock_probe(count, byref(state))
    return Probe(State(state.value), result == -errno.ENODEV, message())


def status() -> dict[str, Any]:
    """What `gpulock status --json` prints. gpulock-status(1) has the keys; null is None."""
    text = c_char_p()
    try:
        check(lib.gpulock_status_json(byref(text)))
        return dict(json.loads(text.value or b""))
    finally:
        free(text)
