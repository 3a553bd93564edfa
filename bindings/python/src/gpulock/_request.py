# SPDX-License-Identifier: MIT
"""The keywords of a request, and what each sets. The library does the parsing and checking."""

from __future__ import annotations

import errno
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from ctypes import byref, c_void_p
from datetime import timedelta
from typing import TYPE_CHECKING, Callable, NamedTuple, TypedDict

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
    nice: bool
    label: str | None
    progress: Progress | None


class DeviceTerms(NameTerms, total=False):
    """The keywords of device_lock()."""

    memory: float | str | None
    min_memory: float | str | None
    pack: bool
    spread: bool
    ignore_outsiders: bool
    idle: bool
    idle_memory: float | str | None
    uuid: bool


class Terms(DeviceTerms, total=False):
    """The keywords of acquire(), acquire_async(), use() and RLock()."""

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
    "min_memory": "min-mem",
    "timeout": "wait",
    "label": "label",
    "idle_memory": "idle-mem",
}
_FLAGS = {
    "uuid": 0x2,
    "idle": 0x8,
    "nice": 0x20,
    "pack": 0x40,
    "spread": 0x80,
    "ignore_outsiders": 0x200,
}
_PREFER_IDLE = 0x4
_AWAIT_OUTSIDERS = 0x100

CENTURY = 36500 * 86400  # a timeout in seconds, where there has to be one

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}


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
    chooses = terms.get("devices") is None or terms.get("count") is not None
    flags |= _AWAIT_OUTSIDERS if chooses else _PREFER_IDLE
    check(lib.gpulock_request_set_flags(request, flags))


def validate(terms: Terms) -> None:
    """Raises what describe() would, and makes the terms good for more than one request."""
    if isinstance(devices := terms.get("devices"), Iterator):
        terms["devices"] = list(devices)
    request = c_void_p()
    try:
        check(lib.gpulock_request_new(byref(request)))
        describe(request, terms)
    finally:
        lib.gpulock_request_free(request)


def is_share(terms: Terms) -> bool:
    return bool(terms.get("shared")) or (terms.get("fraction"), terms.get("memory")) != (None, None)


class Needs(NamedTuple):
    """What a request asks for, whatever its spelling, and without how it waits."""

    devices: tuple[str, ...]
    how_many: str
    shared: bool
    millionths: int
    memory: int
    min_memory: int
    uuid: bool


def _bytes(size: object) -> int:
    number, unit = re.findall(r"([\d.]+)\s*([kmgt]?)", _spell(size or 0).lower())[0]
    return math.ceil(float(number) * (1 << 10 * ("kmgt".index(unit) + 1 if unit else 0)))


def _millionths(fraction: object) -> int:
    top, _, bottom = _spell(fraction or 0).replace("%", "/100").partition("/")
    return round(float(top) / float(bottom or 1) * 1e6)


def needs_of(terms: Terms) -> Needs:
    """For terms that have been validated. The library does not give back what it has parsed."""

    def words(value: object) -> tuple[str, ...]:
        found = [] if value is None else re.findall(r"[^,\s]+", _spell(value))
        return tuple(str(int(word)) if word.isdecimal() else word for word in found)

    devices = words(terms.get("devices"))
    return Needs(
        devices,
        "".join(words(terms.get("count"))).lower() or ("" if devices else "1"),
        bool(terms.get("shared")),
        _millionths(terms.get("fraction")),
        _bytes(terms.get("memory")),
        _bytes(terms.get("min_memory")),
        bool(terms.get("uuid")),
    )


def seconds(timeout: object) -> float:
    """The length of a timeout that has been validated, which the library does not give back."""
    if timeout in (None, math.inf):
        return math.inf
    text = _spell(timeout).lower()
    if ":" in text or "-" in text:
        days, _, clock = text.rpartition("-")
        parts = list(zip([days or "0", *clock.split(":")], "dhms"))
    else:
        parts = re.findall(r"([\d.]+)\s*(ms|[dhms]?)", text)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
