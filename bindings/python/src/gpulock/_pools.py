# SPDX-License-Identifier: MIT
"""Tells the tasks of a thread pool apart. To the library, all that one thread runs are the same."""

from __future__ import annotations

import inspect
import threading
from types import FrameType

# The modules that call a pool's tasks. asyncio.to_thread() uses the first.
_POOLS = {
    "concurrent.futures.thread",
    "multiprocessing.pool",
    "anyio._backends._asyncio",
    "trio._threads",
}


def current_task() -> FrameType | None:
    """The outermost frame of the task that this thread is running for a pool, if it is."""
    if threading.current_thread() is threading.main_thread():
        return None
    frame = inspect.currentframe()
    while frame and frame.f_back:
        if frame.f_back.f_globals.get("__name__") in _POOLS:
            return frame
        frame = frame.f_back
    return None
