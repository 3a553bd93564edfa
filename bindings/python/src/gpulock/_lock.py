# SPDX-License-Identifier: MIT
"""Taking, using and releasing locks."""

from __future__ import annotations

import contextlib
import errno
import functools
import itertools
import math
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from ctypes import POINTER, byref, c_char_p, c_void_p
from typing import TYPE_CHECKING, Callable

from ._errors import Error, RequestError, check
from ._kept import kept
from ._library import lib
from ._nesting import NAMES, Changes, apply, nesting
from ._pools import current_task
from ._request import CENTURY, DeviceTerms, NameTerms, Terms, describe, is_share
from ._wait import progress_of, wait_or_interrupt

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The handle of every lock that this process holds. Only release() takes one out: a program that
# has dropped its Lock may well be using the GPU still.
_handles: dict[Lock, c_void_p] = kept("handles", {})
os.register_at_fork(after_in_child=_handles.clear)

# The cards that CUDA was started on under a use() that has since been released. The masks are
# restored, so the library cannot be relied on to know what an ordinal means here.
tied_ids: list[str] = kept("tied_ids", [])


class Lock:
    """A lock that is held until release(), the end of its `with` block, or the process's end."""

    _is_share = False
    _before_release: Callable[[], None] | None = None

    def __init__(self, handle: c_void_p, terms: Terms) -> None:
        has_devices = terms.get("name") is None
        self._is_share = has_devices and is_share(terms)
        # Read at once, so that only release() needs the handle, whatever other threads do.
        indices = range(check(lib.gpulock_lock_count(handle)))
        self.ids: tuple[str, ...] = tuple(lib.gpulock_lock_id(handle, i).decode() for i in indices)
        self.ordinals: tuple[int, ...] = tuple(
            check(lib.gpulock_lock_ordinal(handle, i)) for i in indices if has_devices
        )
        self._changes = _read_changes(handle)
        self._thread, self._task = threading.current_thread(), current_task()

    @property
    def held(self) -> bool:
        """False after release(), and in a forked child."""
        return self in _handles

    def release(self) -> None:
        """From any thread. Does nothing if the lock is not held."""
        if self._before_release and self.held:
            self._before_release()
        # gpulock_release(_handles.pop(self, None)), with no room for an interrupt between the two.
        check(next(map(lib.gpulock_release, map(_handles.pop, [self], [None]))))
        self._task = None  # a frame keeps its variables alive

    def _stop_preallocation(self, base: Mapping[str, str]) -> Changes:
        """As `gpulock run` does for a share. JAX and TensorFlow would take most of the card."""
        offers = {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        if not (base.get("XLA_PYTHON_CLIENT_MEM_FRACTION") or base.get("XLA_CLIENT_MEM_FRACTION")):
            offers["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        return {name: offers[name] for name in offers if self._is_share and not base.get(name)}

    def _changes_to(self, base: Mapping[str, str]) -> Changes:
        return {**self._changes, **self._stop_preallocation(base)}

    def environment(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """A copy of `base` or os.environ in which a child sees only these devices, and nests."""
        variables = dict(os.environ if base is None else base)
        apply(self._changes_to(variables), variables)
        return variables

    @contextlib.contextmanager
    def nested(self) -> Iterator[Lock]:
        """Meanwhile this process and its new children lock within this lock. Ordinals stay."""
        changes = {name: self._changes[name] for name in NAMES if name in self._changes}
        with nesting({**changes, **self._stop_preallocation(os.environ)}):
            yield self

    def __enter__(self) -> Lock:
        if not self.held:
            raise Error(errno.EPERM, f"this process no longer holds {', '.join(self.ids)}")
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<gpulock.Lock {','.join(self.ids)} {'held' if self.held else 'not held'}>"


def _read_changes(handle: c_void_p) -> dict[str, str | None]:
    changes = POINTER(c_char_p)()
    check(lib.gpulock_lock_environment(handle, byref(changes)))
    entries = itertools.takewhile(bool, map(changes.__getitem__, itertools.count()))
    parts = [os.fsdecode(entry).partition("=") for entry in entries]
    return {name: value if is_set else None for name, is_set, value in parts}


def take(terms: Terms, wait: Callable[[c_void_p, c_void_p], None]) -> Lock:
    """Has `wait(request, handle)` win the lock. After any exception nothing is held."""
    if tied_ids and terms.get("name") is None:
        raise Error(
            errno.EALREADY,
            f"CUDA was initialised on {', '.join(tied_ids)} under gpulock.use(), whose lock has "
            "been released: call use() again first, with the same terms",
        )
    request, handle, lock = c_void_p(), c_void_p(), None
    try:
        try:
            check(lib.gpulock_request_new(byref(request)))
            describe(request, terms)
            wait(request, handle)
        finally:
            lib.gpulock_request_free(request)
        lock = Lock(handle, terms)
        warning = lib.gpulock_lock_warning(handle)
        if warning:
            warnings.warn(f"gpulock: {warning.decode()}", RuntimeWarning, stacklevel=1)
        _handles[lock] = handle
        return lock
    except BaseException:
        # A Ctrl-C may land when the lock has just been won.
        if lock is not None:
            _handles.pop(lock, None)
        lib.gpulock_release(handle)
        raise


def _has_handed_on() -> bool:
    """Did an earlier task of this thread's pool take a lock that is still held?"""
    thread, task = threading.current_thread(), current_task()
    return any(lock._thread is thread and lock._task is not task for lock in held())


def acquire(**terms: Unpack[Terms]) -> Lock:
    """Waits for all that is asked for, by default any one GPU. Keywords are as in `gpulock run`.

    `progress(waited_seconds, ahead, text)` is called when a wait begins, once a second, and after
    signals. An exception from it, or from a signal handler, ends the wait with nothing held.
    """
    if terms.get("timeout") in (None, math.inf) and _has_handed_on():
        # The library would see a thread that waits for itself, and refuse to wait without a limit.
        # GPULOCK_ANY_THREAD would also hide a task that does wait for itself.
        terms["timeout"] = CENTURY
    return take(terms, functools.partial(wait_or_interrupt, progress=progress_of(terms)))


def device_lock(device: int | str = 0, **terms: Unpack[DeviceTerms]) -> Lock:
    """Waits for one GPU: its CUDA ordinal as this process sees it, or its id."""
    return acquire(devices=[device], **terms)


def named_lock(name: str, **terms: Unpack[NameTerms]) -> Lock:
    """Waits for a named mutex, which involves no GPU."""
    if name is None:
        raise RequestError(errno.EINVAL, "a named lock needs a name")
    return acquire(name=name, **terms)


def held() -> list[Lock]:
    """This process's locks, oldest first, including any that it has lost track of."""
    return list(_handles)
