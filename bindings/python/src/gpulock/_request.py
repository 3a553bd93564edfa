# SPDX-License-Identifier: MIT
"""The keywords of a request, and what each sets. The library does the parsing and checking."""

from __future__ import annotations

import errno
import math
from collections.abc import Iterable, Mapping
from ctypes import c_void_p
from datetime import timedelta
from typing import TYPE_CHECKING, Callable, TypedDict

from ._errors import RequestError, check
from ._library import lib

if TYPE_CHECKING:
    from fractions import Fraction

Progress = Callable[[float, int, str], object]


class NameTerms(TypedDict, total=False):
    """The keywords of named_lock()."""

    shared: bool
    fraction: float | Fraction | str | None
    timeout: float | timedelta | str | None
    label: str | None
    progress: Progress | None


class DeviceTerms(NameTerms, total=False):
    """The keywords of device_lock()."""

    memory: float | str | None
    idle: bool
    idle_memory: float | str | None
    uuid: bool


class Terms(DeviceTerms, total=False):
    """The keywords of acquire(), acquire_async() and RLock()."""

    devices: int | str | Iterable[int | str] | None
    count: int | str | None
    name: str | None


# Keywords that are options of gpulock_request_parse(), and those that are flags of gpulock.h.
_OPTIONS = {
    "devices": "device",
    "count": "gpus",
    "name": "name",
    "fraction": "fraction",
    "memory": "mem",
    "timeout": "wait",
    "label": "label",
    "idle_memory": "idle-mem",
}
_FLAGS = {"uuid": 0x2, "idle": 0x8}
_PREFER_IDLE = 0x4


def _spell(value: object) -> str:
    if isinstance(value, timedelta):
        return _spell(value.total_seconds())
    if isinstance(value, float):
        return f"{value:.12f}".rstrip("0").rstrip(".")  # the library reads no exponents
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_spell, value))
    return str(value)


def _parse(request: c_void_p, option: str, value: object) -> None:
    if value is None or (option == "wait" and value == math.inf):
        return
    text = _spell(value).encode(errors="replace")
    if b"\0" in text:
        raise RequestError(errno.EINVAL, f"{value!r} has a NUL character")
    check(lib.gpulock_request_parse(request, option.encode(), text))


def describe(request: c_void_p, terms: Mapping[str, object]) -> None:
    """Sets all but `progress`. A keyword that is None stays unset."""
    for keyword in terms:
        if keyword not in Terms.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {keyword!r}")
    shared = bool(terms.get("shared"))
    if shared + (terms.get("fraction") is not None) + (terms.get("memory") is not None) > 1:
        raise RequestError(errno.EINVAL, "give only one of shared, fraction and memory")
    for keyword, option in _OPTIONS.items():
        _parse(request, option, terms.get(keyword))
    if shared:
        check(lib.gpulock_request_set_shared(request))
    flags = sum(flag for keyword, flag in _FLAGS.items() if terms.get(keyword))
    check(lib.gpulock_request_set_flags(request, flags | _PREFER_IDLE))
