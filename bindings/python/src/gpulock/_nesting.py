# SPDX-License-Identifier: MIT
"""Setting a lock's variables in os.environ for a while, for this process and its children."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Optional

from ._kept import kept

Changes = Mapping[str, Optional[str]]

NAMES = ("GPULOCK_TOKEN", "GPULOCK_DIR")  # those that lead into a lock

# What each block that is open has to restore, oldest first. Threads end theirs in any order.
_blocks: dict[object, dict[str, str | None]] = kept("blocks", {})
_carried: set[str] = kept("carried", set())  # every variable that a block has set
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
        if not _blocks:  # or else the child has locked for itself, as it imported the script
            _carried.update(changes)
            apply(changes, os.environ)

    def __reduce__(self) -> tuple[object, ...]:
        return _Courier, ({name: os.environ.get(name) for name in tuple(_carried)},)


def _hire_courier() -> None:
    import multiprocessing  # slow to import

    # Every new Process copies this dictionary. There is no public way to reach them all.
    getattr(multiprocessing.current_process(), "_config", {})["gpulock"] = _Courier({})


def begin(block: object, changes: Changes) -> None:
    _hire_courier()
    with _mutex:
        _carried.update(changes)
        _blocks[block] = {name: os.environ.get(name) for name in changes}
        apply(changes, os.environ)


def end(block: object) -> None:
    """Does nothing unless the block is open."""
    with _mutex:
        if block not in _blocks:
            return
        later = list(_blocks.values())[list(_blocks).index(block) + 1 :]
        for name, value in _blocks[block].items():
            # A later block would bring back this one's value, which is about to be dead.
            heir = next((before for before in later if name in before), None)
            if heir is None:
                apply({name: value}, os.environ)
            else:
                heir[name] = value
        del _blocks[block]


@contextlib.contextmanager
def nesting(changes: Changes) -> Iterator[None]:
    block = object()
    try:
        begin(block, changes)
        yield
    finally:
        end(block)
