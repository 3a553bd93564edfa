# SPDX-License-Identifier: MIT
"""Python values as the library's requests. The library does all the parsing and checking."""

from __future__ import annotations

import errno
import math
from collections.abc import Iterable, Mapping
from ctypes import c_void_p
from datetime import timedelta

from ._errors import RequestError, check
from ._library import lib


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


def describe(request: c_void_p, options: Mapping[str, object], shared: bool, flags: int) -> None:
    """`options` has the names that gpulock_request_parse() knows. None leaves one unset."""
    if bool(shared) + (options["fraction"] is not None) + (options["mem"] is not None) > 1:
        raise RequestError(errno.EINVAL, "give only one of shared, fraction and memory")
    for option, value in options.items():
        _parse(request, option, value)
    if shared:
        check(lib.gpulock_request_set_shared(request))
    check(lib.gpulock_request_set_flags(request, flags))
