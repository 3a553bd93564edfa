# SPDX-License-Identifier: MIT
"""The `gpu` marker and the `gpu`, `gpus` and `gpu_lock` fixtures."""

from __future__ import annotations

import contextlib
import functools
import gc
import logging
import sys
from collections.abc import Iterator
from typing import Any

import pytest

import gpulock

_SIGNATURE = "gpu(count=1, *, fraction=None, memory=None, shared=False, timeout=None)"
_KEYWORDS = {"count", "fraction", "memory", "shared", "timeout"}
_MAX_LABEL_BYTES = 255

# A probe costs a child process and a start of the driver.
_probe = functools.cache(gpulock.probe)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_SIGNATURE}: lock GPUs for the test, or skip it")
    _probe.cache_clear()


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skips before any fixture runs, since one of a wider scope may need the GPU too."""
    if item.get_closest_marker("gpu") or "gpu_lock" in getattr(item, "fixturenames", ()):
        _require_gpus(_terms(item)["count"])


def _terms(item: pytest.Item) -> dict[str, Any]:
    """What the closest marker asks for, as arguments of acquire()."""
    marker = item.get_closest_marker("gpu") or pytest.mark.gpu.mark
    terms = {"count": marker.args[0] if marker.args else 1, **marker.kwargs}
    if len(marker.args) + ("count" in marker.kwargs) > 1 or terms.keys() - _KEYWORDS:
        pytest.fail(f"gpulock: the marker is {_SIGNATURE}", pytrace=False)
    count = terms["count"]
    if count != "all" and not (isinstance(count, int) and count > 0):
        pytest.fail(f"gpulock: {count!r} is not a number of GPUs, or 'all'", pytrace=False)
    return terms


def _require_gpus(count: int | str) -> None:
    found = _probe(1 if count == "all" else count)
    if found.skip:
        # The private argument makes the summary name the test's line and not this one.
        raise pytest.skip.Exception(found.message, _use_item_location=True)
    if not found:
        pytest.fail(f"gpulock: {found.message}", pytrace=False)


@contextlib.contextmanager
def _waits_shown(config: pytest.Config) -> Iterator[None]:
    """Puts the log of a wait on the terminal at once: pytest would show it after a failure."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    capture = config.pluginmanager.get_plugin("capturemanager")

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if terminal and capture:
                with capture.global_and_fixture_disabled():
                    terminal.write_line(record.getMessage())
                    terminal.flush()

    log, handler = logging.getLogger("gpulock"), Handler()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _empty_torch_cache() -> None:
    """Or else the next holder would find the card's memory taken."""
    cuda = sys.modules.get("torch.cuda")
    if cuda and cuda.is_initialized():
        gc.collect()
        cuda.empty_cache()


def _acquire(item: pytest.Item, terms: dict[str, Any]) -> gpulock.Lock:
    label = item.nodeid.encode(errors="replace")[-_MAX_LABEL_BYTES:].decode(errors="ignore")
    try:
        with _waits_shown(item.config):
            return gpulock.acquire(label=label, **terms)
    except gpulock.Error as error:
        raise pytest.fail.Exception(f"gpulock: {error}", pytrace=False) from None


def _hold(item: pytest.Item, terms: dict[str, Any]) -> Iterator[gpulock.Lock]:
    _require_gpus(terms["count"])
    with _acquire(item, terms) as lock, lock.nested():
        yield lock
        _empty_torch_cache()


@pytest.fixture
def gpu_lock(request: pytest.FixtureRequest) -> Iterator[gpulock.Lock]:
    """The lock on the test's GPUs: any one, or what its `gpu` marker asks for."""
    yield from _hold(request.node, _terms(request.node))


@pytest.fixture
def gpu(gpu_lock: gpulock.Lock) -> int:
    """The CUDA ordinal of the test's GPU, or of the first if it has several."""
    return gpu_lock.ordinals[0]


@pytest.fixture
def gpus(gpu_lock: gpulock.Lock) -> tuple[int, ...]:
    """The CUDA ordinals of the test's GPUs."""
    return gpu_lock.ordinals


@pytest.fixture(autouse=True)
def _gpulock_first(request: pytest.FixtureRequest) -> Iterator[object]:
    """Takes the lock before the test's other fixtures, so that it outlasts them."""
    if "gpu_lock" in request.fixturenames:
        yield request.getfixturevalue("gpu_lock")
    elif request.node.get_closest_marker("gpu"):
        # A test that is not told its ordinals will use the first ones.
        terms = _terms(request.node)
        devices = None if terms["count"] == "all" else range(terms["count"])
        yield from _hold(request.node, {**terms, "devices": devices})
    else:
        yield None
