# SPDX-License-Identifier: MIT
"""Stops the clocks that limit a test or a session while the test is in the queue."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import pytest

NAME = "gpulock-timers"


def _setting(config: pytest.Config, name: str) -> Any:
    """None if this pytest has no such setting, or the plugin that reads it is off."""
    try:
        return config.getini(name)
    except ValueError:
        return None


class Timers:
    """Notes when each clock starts. A process runs one test at a time."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.timeout: tuple[Any, float] | None = None  # pytest-timeout's settings, and its start
        self.watchdog_limit = float(_setting(config, "faulthandler_timeout") or 0)
        self.watchdog_end = 0.0
        if self.watchdog_limit > 0:
            # During a test, descriptor 2 is pytest's capture file.
            self.stderr = os.dup(2)
            config.add_cleanup(lambda: os.close(self.stderr))

    def pytest_runtest_logstart(self) -> None:
        self.watchdog_end = time.monotonic() + self.watchdog_limit

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: Any) -> None:
        self.timeout = settings, time.monotonic()

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self.timeout = None

    def _pause_timeout(self, item: pytest.Item, resume: contextlib.ExitStack) -> None:
        if not self.timeout:
            return
        settings, started = self.timeout
        # Rounded, because the failure quotes it. Zero would mean no limit.
        left = max(round(settings.timeout - (time.monotonic() - started), 2), 0.01)
        hook = self.config.hook
        hook.pytest_timeout_cancel_timer(item=item)
        resume.callback(
            hook.pytest_timeout_set_timer, item=item, settings=settings._replace(timeout=left)
        )

    def _pause_watchdog(self, resume: contextlib.ExitStack) -> None:
        left = self.watchdog_end - time.monotonic()
        if left <= 0:
            return
        exits = bool(_setting(self.config, "faulthandler_exit_on_timeout"))
        faulthandler.cancel_dump_traceback_later()
        resume.callback(faulthandler.dump_traceback_later, left, file=self.stderr, exit=exits)

    def _extend_session(self, since: float) -> None:
        """pytest-timeout has no hook for --session-timeout, only the time at which it ends."""
        key = getattr(sys.modules.get("pytest_timeout"), "SESSION_EXPIRE_KEY", None)
        if key and self.config.stash.get(key, 0):
            self.config.stash[key] += time.monotonic() - since

    @contextlib.contextmanager
    def paused(self, item: pytest.Item, since: float) -> Iterator[None]:
        with contextlib.ExitStack() as resume:
            self._pause_timeout(item, resume)
            self._pause_watchdog(resume)
            resume.callback(self._extend_session, since)
            yield


def paused(item: pytest.Item, since: float) -> contextlib.AbstractContextManager[None]:
    """For a wait that began at `since`, by time.monotonic()."""
    timers = item.config.pluginmanager.get_plugin(NAME)
    assert isinstance(timers, Timers)
    return timers.paused(item, since)
