# SPDX-License-Identifier: MIT
"""Waiting in an event loop."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import threading
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Callable

from ._errors import Error
from ._lock import Lock, take
from ._request import Terms
from ._wait import progress_of, wait_for

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _shortage(code: int, cause: Exception) -> Error:
    """A wait takes a thread and about seven descriptors, which many tasks at once can use up."""
    limit = "ulimit -u" if code == errno.EAGAIN else "ulimit -n"
    return Error(code, f"cannot begin a wait: {cause}; raise the limit ({limit})")


class _Waiter(threading.Thread):
    """A thread to each wait: those beyond the size of a pool would not be in the queue.

    It posts the arguments of each call for `progress`, and then no arguments once it has ended.
    """

    def __init__(self, terms: Terms, post: Callable[..., object]) -> None:
        super().__init__(name="gpulock", daemon=True)
        self.terms, self.post = terms, post
        self.outcome: Lock | BaseException = RuntimeError("the wait has not ended")
        self.wanted = True
        try:
            self.cancelled, self.cancel = os.pipe()
        except OSError as error:
            raise _shortage(error.errno or errno.EMFILE, error) from None

    def start(self) -> None:
        try:
            super().start()
        except RuntimeError as error:
            raise _shortage(errno.EAGAIN, error) from None

    def run(self) -> None:
        wait = functools.partial(wait_for, progress=self.post, cancel_fd=self.cancelled)
        try:
            self.outcome = take(self.terms, wait)
        except BaseException as error:
            self.outcome = error
        try:
            self.post()
        except RuntimeError:  # the loop was closed under a task that will never go on
            self.wanted = False
        if not self.wanted:
            self.release()

    def release(self) -> None:
        if isinstance(self.outcome, Lock):
            self.outcome.release()

    def end(self) -> None:
        """Leaves the queue or the lock. It awaits nothing, so nothing can cancel it."""
        self.wanted = False  # for a thread whose start() was interrupted, and cannot be joined
        if self.is_alive():
            os.write(self.cancel, b"x")
            self.join()
        os.close(self.cancelled)
        os.close(self.cancel)
        self.release()


@contextlib.asynccontextmanager
async def acquire_async(**terms: Unpack[Terms]) -> AsyncIterator[Lock]:
    """acquire() for `async with`. A task that is cancelled leaves the queue and holds nothing.

    `progress` is called in the waiting task.
    """
    import asyncio  # slow to import, and loaded by now in a program that gets here

    loop, progress = asyncio.get_running_loop(), progress_of(terms)
    reports: asyncio.Queue[tuple[float, int, str]] = asyncio.Queue()
    waiter = _Waiter(terms, lambda *report: loop.call_soon_threadsafe(reports.put_nowait, report))
    try:
        waiter.start()
        while report := await reports.get():
            progress(*report)
        waiter.join()
        if isinstance(waiter.outcome, BaseException):
            raise waiter.outcome
        yield waiter.outcome
    finally:
        waiter.end()
