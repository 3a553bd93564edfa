# SPDX-License-Identifier: MIT
"""Stops pytest-timeout's clock while a test is in the queue. Without that plugin it is idle."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import pytest

# While a test's timer runs: its settings, and when it started.
_TIMER = pytest.StashKey[tuple[Any, float]]()


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> None:
    item.stash[_TIMER] = settings, time.monotonic()


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_cancel_timer(item: pytest.Item) -> None:
    if _TIMER in item.stash:
        del item.stash[_TIMER]


@contextlib.contextmanager
def paused(item: pytest.Item) -> Iterator[None]:
    if _TIMER not in item.stash:
        yield
        return
    settings, started = item.stash[_TIMER]
    # Rounded, because the failure quotes it. Zero would mean no limit.
    left = max(round(settings.timeout - (time.monotonic() - started), 2), 0.01)
    item.config.hook.pytest_timeout_cancel_timer(item=item)
    try:
        yield
    finally:
        item.config.hook.pytest_timeout_set_timer(
            item=item, settings=settings._replace(timeout=left)
        )
