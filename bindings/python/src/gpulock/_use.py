# SPDX-License-Identifier: MIT
"""use(): one lock for the whole process, whose devices become the only ones that it sees."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import threading
import zlib
from typing import TYPE_CHECKING

from . import _nesting
from ._errors import BusyError, Error, RequestError, TimedOutError
from ._kept import kept
from ._lock import Lock, acquire, held, tied_ids
from ._machine import status
from ._process import ancestors, empty_torch_cache, forget_device_count, has_read_masks
from ._request import CENTURY, Needs, Terms, needs_of, seconds, validate
from ._wait import log

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OWNER = "GPULOCK_USE"  # the PID of the process that called use(), and a digest of the call

_RESTART = "restart the kernel or program, and call gpulock.use()"
_TOO_LATE = (
    "CUDA is already initialised in this process, so its GPUs can no longer be chosen: "
    f"{_RESTART} before anything that touches a GPU, even torch.cuda.is_available()"
)


class _State:
    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.last: _Use | None = None


_state = kept("use", _State())
os.register_at_fork(after_in_child=lambda: _State.__init__(_state))


def _digest(needs: Needs) -> str:
    program = os.path.basename(sys.argv[0]) if sys.argv else ""
    return f"{zlib.crc32(ascii((program, needs)).encode()):08x}"


class _Use:
    """A lock that use() took, and what it does to os.environ."""

    def __init__(self, lock: Lock, needs: Needs) -> None:
        self.lock, self.needs = lock, needs
        self.ids = dict(zip(map(str, lock.ordinals), lock.ids))  # by ordinal, under the old masks
        self.changes: _nesting.Changes = {}

    def is_for(self, needs: Needs) -> bool:
        def by_id(needs: Needs) -> Needs:
            return needs._replace(devices=tuple(self.ids.get(name, name) for name in needs.devices))

        return by_id(needs) == by_id(self.needs)

    def enter(self) -> Lock:
        _state.last = self
        self.lock.ordinals = tuple(range(len(self.lock.ids)))
        self.lock._before_release = self.end
        self.changes = {
            **self.lock._changes_to(os.environ),
            _OWNER: f"{os.getpid()}:{_digest(self.needs)}",
        }
        _nesting.begin(self, self.changes)
        forget_device_count()
        return self.lock

    def leave(self) -> None:
        """Restores os.environ, except what the program has set since."""
        theirs = {
            name: os.environ.get(name)
            for name, ours in self.changes.items()
            if name not in _nesting.NAMES and os.environ.get(name) != ours
        }
        self.changes = {}
        _nesting.end(self)
        _nesting.apply(theirs, os.environ)
        forget_device_count()

    def end(self) -> None:
        self.leave()
        if has_read_masks():
            tied_ids[:] = self.lock.ids
            # After a fault in a kernel every CUDA call fails, and the lock must go all the same.
            with contextlib.suppress(RuntimeError):
                empty_torch_cache()


def _inherited_ids() -> tuple[str, ...]:
    return tuple(os.environ.get("GPULOCK_IDS", "").split(","))


class _Inherited(Lock):
    """An ancestor's lock, as its worker sees it: in force, but not the worker's to release."""

    def __init__(self) -> None:
        self.ids = _inherited_ids()
        self.ordinals = tuple(range(len(self.ids)))
        self._changes = {}

    def __enter__(self) -> Lock:
        return self


def _is_worker(needs: Needs) -> bool:
    """Did an ancestor make this very call, and does it still hold the lock?

    `spawn` and Lightning run a script's first line again in every worker. If each took the lock
    within its parent's, only one could run, and all would wait for the others.
    """
    owner, _, digest = os.environ.get(_OWNER, "").partition(":")
    if digest != _digest(needs) or not any(str(pid) == owner for pid, _ in ancestors()):
        return False
    return set(_inherited_ids()) <= {
        device["id"]
        for device in status()["devices"]
        if any(str(holder["pid"]) == owner for holder in device["holders"])
    }


def _take(terms: Terms, needs: Needs, old: Lock | None = None) -> Lock:
    """Takes a lock and enters it, in place of `old`. After any exception it is not held."""
    lock = None
    try:
        lock = acquire(**terms)
        if has_read_masks():  # by another thread, during the wait
            raise Error(errno.EALREADY, _TOO_LATE)
        if old:
            old.release()
        return _Use(lock, needs).enter()
    except BaseException:
        if lock:
            lock.release()
        raise


def _change(last: _Use, terms: Terms, needs: Needs) -> Lock:
    """Gives up the old lock only for the new one, or to wait: a mistake in the terms costs nothing.

    To hold it while waiting would keep a card idle, and two who did so could deadlock.
    """
    at_once = terms.copy()
    at_once["timeout"] = 0
    try:
        last.leave()
        with contextlib.suppress(BusyError):
            return _take(at_once, needs, last.lock)
        last.lock.release()
    finally:
        if last.lock.held:
            last.enter()
    try:
        return _take(terms, needs)
    except BaseException:
        log.warning("gpulock: %s was given up for the new terms", ", ".join(last.lock.ids))
        raise


def _resume(last: _Use, terms: Terms) -> Lock:
    """Waits for the very cards that CUDA was started on."""
    ids, lock = last.lock.ids, None
    terms["devices"] = ids
    # With a count the request still waits for outsiders, as one that chooses does.
    terms["count"] = len(ids) if last.needs.how_many else None
    try:
        tied_ids.clear()
        lock = acquire(**terms)
        lock.ids, last.lock = ids, lock
        return last.enter()
    except BaseException:
        if lock:
            lock.release()
        tied_ids[:] = ids
        raise


def _use(terms: Terms, needs: Needs) -> Lock:
    last = _state.last
    if last and last.lock.held and last.is_for(needs):
        last.leave()  # the cell may have set a mask of its own again
        return last.enter()
    if _is_worker(needs):
        return _Inherited()
    if last and tied_ids and last.is_for(needs):
        return _resume(last, terms)
    if has_read_masks():
        if not last or not (last.lock.held or tied_ids):
            raise Error(errno.EALREADY, _TOO_LATE)
        raise Error(
            errno.EALREADY,
            f"CUDA is already initialised on {', '.join(last.lock.ids)}, so the terms can no "
            f"longer change: repeat the earlier ones, or {_RESTART} with the new ones",
        )
    for lock in held():
        if lock.ordinals and not (last and lock is last.lock):
            raise Error(
                errno.EALREADY,
                f"use() would renumber the GPUs, and this process holds {', '.join(lock.ids)} by "
                "another call: release that lock first; gpulock.held() lists it",
            )
    return _change(last, terms, needs) if last and last.lock.held else _take(terms, needs)


def use(**terms: Unpack[Terms]) -> Lock:
    """acquire() for the first line of a notebook or script. The devices become cuda:0 and so on.

    Until the lock is released, os.environ has its masks and token, so children get the same
    devices. The same terms give the same lock again. Others replace it, until CUDA has started.
    """
    validate(terms)
    if terms.get("name") is not None:
        raise RequestError(errno.EINVAL, "use() takes GPUs; for a name, call named_lock()")
    mutex, limit = _state.mutex, seconds(terms.get("timeout"))
    if not mutex.acquire(timeout=min(limit, CENTURY)):
        kind, code = (TimedOutError, errno.ETIMEDOUT) if limit else (BusyError, errno.EBUSY)
        raise kind(code, "another thread of this process is waiting in use()")
    try:
        return _use(terms, needs_of(terms))
    finally:
        mutex.release()
