# SPDX-License-Identifier: MIT
"""A test's wait for its GPUs: shown, kept out of its time limit, and reported."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator
from typing import Any

import pytest

import gpulock

from ._process import ancestors
from ._pytest_timer import paused
from ._wait import log, log_sparsely

# A test's properties, which reach --junitxml and, from xdist's workers, the summary.
_IDS, _WAITED = "gpulock_ids", "gpulock_waited_seconds"

_MAX_LABEL_BYTES = 255
_BEHIND_ANCESTOR = "GPULOCK_TOKEN is missing"  # in the library's report of a wait
_PASS_ENV = "pass_env = GPULOCK_*, *_VISIBLE_DEVICES, CUDA_DEVICE_ORDER, CUDA_INJECTION64_PATH"


@contextlib.contextmanager
def _shown(config: pytest.Config) -> Iterator[None]:
    """Puts the log of a wait on the terminal at once: pytest would show it after a failure."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    capture = config.pluginmanager.get_plugin("capturemanager")

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if terminal and capture:
                with capture.global_and_fixture_disabled():
                    terminal.write_line(record.getMessage())
                    terminal.flush()

    handler = Handler()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _is_under_gpulock_run() -> bool:
    """That holds on until we have ended. Any other ancestor may yet let go."""
    return any(name == b"gpulock-keeper" for _, name in ancestors())


def _record(item: pytest.Item, name: str, value: object) -> None:
    """In place of any earlier value, as a test may be run again."""
    others = [entry for entry in item.user_properties if entry[0] != name]
    item.user_properties[:] = [*others, (name, value)]


def acquire(item: pytest.Item, terms: dict[str, Any], owner: contextlib.ExitStack) -> gpulock.Lock:
    """Takes the test's lock, for `owner` to release."""
    label = item.nodeid.encode(errors="replace")[-_MAX_LABEL_BYTES:].decode(errors="ignore")
    waiting, tell = contextlib.ExitStack(), log_sparsely()
    since: float | None = None

    def progress(waited: float, ahead: int, text: str) -> None:
        nonlocal since
        if _BEHIND_ANCESTOR in text and _is_under_gpulock_run():
            advice = f"Pass the variables on; in tox.ini:\n    {_PASS_ENV}"
            raise gpulock.Error(f"this test would wait for ever: {text}\n{advice}")
        if since is None:
            since = time.monotonic() - waited
            waiting.enter_context(paused(item, since))
        tell(waited, ahead, text)

    try:
        with waiting, _shown(item.config):
            lock = gpulock.acquire(label=label, progress=progress, **terms)
            # Handed on before the timer runs again, since that may end the test at once.
            owner.enter_context(lock)
    except gpulock.Error as error:
        raise pytest.fail.Exception(f"gpulock: {error}", pytrace=False) from None
    finally:
        _record(item, _WAITED, 0.0 if since is None else round(time.monotonic() - since, 3))
    _record(item, _IDS, ",".join(lock.ids))
    return lock


class Summary:
    def __init__(self) -> None:
        self.waits: list[float] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        waited = dict(report.user_properties).get(_WAITED)
        if report.when == "teardown" and isinstance(waited, float) and waited:
            self.waits.append(waited)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if count := len(self.waits):
            terminalreporter.write_line(
                f"gpulock: {count} test{'s' * (count > 1)} waited {sum(self.waits):.1f}s for GPUs"
            )
