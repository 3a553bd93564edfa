# SPDX-License-Identifier: MIT
"""A lock that can be entered many times."""

from __future__ import annotations

import contextlib
import errno
import inspect
import math
import os
import threading
import time
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from ._errors import BusyError, Error, TimedOutError
from ._lock import Lock, acquire
from ._request import Progress, Terms, seconds, validate
from ._wait import progress_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = TypeVar("Function", bound=Callable[..., Any])

_IN_THE_WAY = "another thread of this process has the RLock"


class _Turns:
    """One process's threads, first come, first served, which threading.Lock is not."""

    def __init__(self) -> None:
        self.line: list[int] = []
        self.moved = threading.Condition()
        # Of the thread that is first in line.
        self.lock: Lock | None = None
        self.depth = 0

    def is_mine(self) -> bool:
        return self.line[:1] == [threading.get_ident()]

    def wait(self, limit: float, progress: Progress) -> float:
        """Returns how many seconds it had to wait."""
        started, waited = time.monotonic(), 0.0
        self.line.append(threading.get_ident())
        while not self.is_mine():
            if not limit:
                raise BusyError(errno.EBUSY, _IN_THE_WAY)
            if waited >= limit:
                raise TimedOutError(errno.ETIMEDOUT, f"timed out: {_IN_THE_WAY}")
            progress(waited, max(self.line.index(threading.get_ident()) - 1, 0), _IN_THE_WAY)
            with self.moved:
                self.moved.wait_for(self.is_mine, min(limit - waited, 1))
            waited = time.monotonic() - started
        return waited

    def leave(self) -> None:
        lock = None
        if self.is_mine():
            lock, self.lock, self.depth = self.lock, None, 0
        try:
            if lock:
                lock.release()
        finally:
            with self.moved, contextlib.suppress(ValueError):
                self.line.remove(threading.get_ident())
                self.moved.notify_all()


class RLock(contextlib.ContextDecorator):
    """A reusable context manager and decorator with the keywords of acquire().

    One thread is inside at a time, and it may enter again. It acquires on its first entry and
    releases on its last exit. `with` gives the Lock.
    """

    def __init__(self, **terms: Unpack[Terms]) -> None:
        validate(terms)
        self._terms = terms
        self._turns: dict[int, _Turns] = {}

    def _here(self) -> _Turns:
        """A forked child has neither its parent's lock nor its threads."""
        return self._turns.setdefault(os.getpid(), _Turns())

    def __enter__(self) -> Lock:
        turns = self._here()
        if turns.is_mine() and turns.lock:
            turns.lock.__enter__()  # raises if it was released by hand
            turns.depth += 1
            return turns.lock
        terms, progress = self._terms.copy(), progress_of(self._terms)
        limit = seconds(terms.get("timeout"))
        try:
            waited = turns.wait(limit, progress)
            if waited and limit < math.inf:
                terms["timeout"] = max(limit - waited, 0.001)
            terms["progress"] = lambda more, ahead, text: progress(waited + more, ahead, text)
            turns.lock, turns.depth = acquire(**terms), 1
            return turns.lock
        except BaseException:
            turns.leave()
            raise

    def __exit__(self, *_: object) -> None:
        turns = self._here()
        if turns.is_mine():
            turns.depth -= 1
            if not turns.depth:
                turns.leave()
        elif turns.line:  # it is empty in a child that was forked inside the block
            raise Error(errno.EPERM, "an RLock must be left by the thread that entered it")

    def __call__(self, function: Function) -> Function:
        if (
            inspect.iscoroutinefunction(function)
            or inspect.isgeneratorfunction(function)
            or inspect.isasyncgenfunction(function)
        ):
            raise TypeError(f"{function!r} would run after the lock is released; lock inside it")
        return super().__call__(function)
