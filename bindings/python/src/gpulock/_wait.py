# SPDX-License-Identifier: MIT
"""Runs Python's signal handlers during a wait, and carries their exceptions out of it.

The library calls back after every signal, and Python then runs its handlers. If none raises, the
wait goes on in its place in the queue. But a callback that is a Python function would run them on
entry, before any `try`, and ctypes would print the KeyboardInterrupt and drop it. A generator
resumes inside its `try`, so the callback is made of built-in calls that resume one.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator
from ctypes import byref, c_void_p
from typing import Callable

from ._errors import check
from ._library import lib, progress_fn
from ._request import Progress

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


def _callback(store: Callable[..., None], answer: Callable[[], int]) -> object:
    """A C function that does `store(*arguments); return answer()` without entering Python code."""

    class Callback:
        # ctypes calls the class, then turns the instance into an int.
        __init__ = staticmethod(store)
        __index__ = staticmethod(answer)

    return progress_fn(Callback)


def wait_for(request: c_void_p, handle: c_void_p, progress: Progress) -> None:
    """Calls gpulock_acquire(). `handle` may have been set even if this raises."""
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
