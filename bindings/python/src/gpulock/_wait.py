# SPDX-License-Identifier: MIT
"""Runs Python's signal handlers during a wait, and carries their exceptions out of it.

The library calls back after every signal, and Python then runs its handlers. If none raises, the
wait goes on in its place in the queue. But a callback that is a Python function would run them on
entry, before any `try`, and ctypes would print the KeyboardInterrupt and drop it. A generator
resumes inside its `try`, so the callback is made of built-in calls that resume one.
"""

from __future__ import annotations

import errno
import functools
import logging
import os
import signal
from collections.abc import Iterator
from ctypes import byref, c_void_p
from typing import Callable

from ._errors import Error, check
from ._library import lib, progress_fn
from ._request import Progress, Terms

GO_ON, CANCEL = 0, 1

log = logging.getLogger("gpulock")


def log_sparsely() -> Progress:
    """Logs a wait after 1, 10 and 100 seconds, then every ten minutes, like `gpulock run`."""
    due = 1.0

    def progress(waited: float, _ahead: int, text: str) -> None:
        nonlocal due
        if waited >= due:
            log.warning("gpulock: waiting: %s", text)
            due = min(waited * 10, waited + 600)

    return progress


def progress_of(terms: Terms) -> Progress:
    progress = terms.get("progress")
    return log_sparsely() if progress is None else progress


def _callback(store: Callable[..., None], answer: Callable[[], int]) -> object:
    """A C function that does `store(*arguments); return answer()` without entering Python code."""

    class Callback:
        # ctypes calls the class, then turns the instance into an int.
        __init__ = staticmethod(store)
        __index__ = staticmethod(answer)

    return progress_fn(Callback)


def wait_for(request: c_void_p, handle: c_void_p, progress: Progress, cancel_fd: int) -> None:
    """Calls gpulock_acquire(). `handle` may have been set even if this raises."""
    check(lib.gpulock_request_set_cancel_fd(request, cancel_fd))
    report = Exception()  # its __init__ is a built-in that stores any arguments
    raised: BaseException | None = None
    waiting = True

    def watch() -> Iterator[int]:
        nonlocal raised
        try:
            # Not `while waiting`: Python 3.12 and 3.13 can put that loop's jump outside the `try`.
            while True:
                if not waiting:
                    return
                if report.args:
                    _, waited_ms, ahead, text = report.args
                    progress(waited_ms / 1000, ahead, text.decode(errors="replace"))
                yield GO_ON
        except BaseException as error:
            raised = error

    resume = functools.partial(next, watch(), CANCEL)
    try:
        callback = _callback(functools.partial(Exception.__init__, report), resume)
        check(lib.gpulock_request_set_progress(request, callback, None))
        if resume() == GO_ON:
            check(lib.gpulock_acquire(request, byref(handle)))
    finally:
        # Left to the garbage collector, the generator could swallow an interrupt as it ended.
        waiting = False
        resume()
        if raised is not None:
            raise raised from raised.__cause__  # not from the library's "cancelled"


def _every_signal_ends_a_wait() -> bool:
    handlers = map(signal.getsignal, range(1, signal.NSIG))
    return set(filter(callable, handlers)) == {signal.default_int_handler}


def wait_or_interrupt(request: c_void_p, handle: c_void_p, progress: Progress) -> None:
    """Also wakes for a Ctrl-C that the library would not notice at once.

    That is one which comes while it asks a driver, just before it sleeps, or to another thread.
    Python's wakeup descriptor serves only if Ctrl-C is all that it can report: a harmless signal
    must not cost the waiter its place.
    """
    if not _every_signal_ends_a_wait():
        return wait_for(request, handle, progress, -1)
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    previous: int | None = -1
    try:
        try:
            previous = signal.set_wakeup_fd(writer)
        except ValueError:  # not the main thread
            previous = None
        return wait_for(request, handle, progress, reader)
    except Error as error:
        if error.errno != errno.ECANCELED:
            raise
    finally:
        if previous is not None:
            signal.set_wakeup_fd(previous)
        os.close(reader)
        os.close(writer)
    # Woken, yet nothing was raised: the signal was for a child that another thread has forked.
    return wait_for(request, handle, progress, -1)
