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
from typing import Callable

from ._library import progress_fn

Progress = Callable[[float, int, str], object]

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


class Wait:
    """`callback` is for the library. It cancels the wait if an exception is raised in it."""

    def __init__(self, progress: Progress) -> None:
        self._error: BaseException | None = None
        # An exception's __init__ is a built-in that stores any arguments.
        self._report = Exception()
        watcher = self._watch(progress)
        next(watcher, CANCEL)
        self.raise_error()

        class Callback:
            """ctypes calls this with the library's arguments, then turns the result into an int."""

            __init__ = staticmethod(functools.partial(Exception.__init__, self._report))
            __index__ = staticmethod(functools.partial(next, watcher, CANCEL))

        self.callback = progress_fn(Callback)

    def raise_error(self) -> None:
        if self._error is not None:
            raise self._error

    def _watch(self, progress: Progress) -> Iterator[int]:
        try:
            yield GO_ON
            while True:
                _, waited_ms, ahead, text = self._report.args
                progress(waited_ms / 1000, ahead, text.decode(errors="replace"))
                yield GO_ON
        except BaseException as error:
            self._error = error
