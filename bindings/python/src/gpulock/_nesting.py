# SPDX-License-Identifier: MIT
"""Setting a lock's token in os.environ for a while, for this process and its children."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Optional

Changes = Mapping[str, Optional[str]]

_NAMES = ("GPULOCK_TOKEN", "GPULOCK_DIR")

# What each block that is open has to restore, oldest first. Threads end theirs in any order.
_blocks: dict[object, Changes] = {}
_mutex = threading.RLock()
os.register_at_fork(
    before=_mutex.acquire, after_in_parent=_mutex.release, after_in_child=_mutex.release
)


def apply(changes: Changes, variables: MutableMapping[str, str]) -> None:
    for name, value in changes.items():
        if value is None:
            variables.pop(name, None)
        else:
            variables[name] = value


class _Courier:
    """Travels in a pickled multiprocessing.Process, and gives it the parent's variables.

    A child of a fork server would otherwise have those of the moment when the server started.
    """

    def __init__(self, changes: Changes) -> None:
        apply(changes, os.environ)

    def __reduce__(self) -> tuple[object, ...]:
        return _Courier, ({name: os.environ.get(name) for name in _NAMES},)


def _hire_courier() -> None:
    import multiprocessing  # slow to import

    # Every new Process copies this dictionary. There is no public way to reach them all.
    getattr(multiprocessing.current_process(), "_config", {})["gpulock"] = _Courier({})


def _end(block: object) -> None:
    later = list(_blocks)[list(_blocks).index(block) + 1 :]
    before = _blocks.pop(block)
    if later:
        # The next block would bring back this one's token, which is about to be dead.
        _blocks[later[0]] = {**_blocks[later[0]], **before}
    else:
        apply(before, os.environ)


@contextlib.contextmanager
def nesting(changes: Changes) -> Iterator[None]:
    """Sets those of a lock's `changes` that lead into the lock, and not its masks."""
    changes = {name: changes[name] for name in _NAMES if name in changes}
    block = object()
    _hire_courier()
    try:
        with _mutex:
            _blocks[block] = {name: os.environ.get(name) for name in changes}
            apply(changes, os.environ)
        yield
    finally:
        with _mutex:
            if block in _blocks:
                _end(block)
