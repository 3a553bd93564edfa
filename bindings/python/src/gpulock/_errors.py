# SPDX-License-Identifier: MIT
"""The library's failures as exceptions."""

from __future__ import annotations

import errno

from ._library import message


class Error(OSError):
    """Any failure. `errno` is the library's result, and the text is its message."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class BusyError(Error, BlockingIOError):
    """The lock is held or waited for, and the timeout was 0."""


class TimedOutError(Error, TimeoutError):
    """The timeout ran out."""


class NoDeviceError(Error):
    """This process has no such device, or too few."""


class RequestError(Error, ValueError):
    """An argument or variable is malformed, or asks for more than can ever be had."""


class AccessError(Error, PermissionError):
    """The lock directory or a file in it may not be used."""


_KINDS: dict[int, type[Error]] = {
    errno.EBUSY: BusyError,
    errno.ETIMEDOUT: TimedOutError,
    errno.ENODEV: NoDeviceError,
    errno.ENXIO: NoDeviceError,
    errno.EINVAL: RequestError,
    errno.ERANGE: RequestError,
    errno.E2BIG: RequestError,
    errno.EACCES: AccessError,
    errno.EPERM: AccessError,
}


def check(result: int) -> int:
    """Returns the result of a library call, unless it is a negative errno."""
    if result < 0:
        raise _KINDS.get(-result, Error)(-result, message())
    return result
