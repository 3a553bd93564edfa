# SPDX-License-Identifier: MIT
"""The `gpulock` and `gpu` markers, and the `gpu`, `gpus` and `gpu_lock` fixtures."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import pytest

import gpulock

from . import _pytest_names, _pytest_timer, _pytest_wait
from ._process import empty_torch_cache

_PARAMETERS = (
    "(count=1, *, fraction=None, memory=None, shared=False, min_memory=None, "
    "ignore_outsiders=False, timeout=None)"
)
_KEYWORDS = {"count", "fraction", "memory", "shared", "min_memory", "ignore_outsiders", "timeout"}

# A probe costs a child process and a start of the driver.
_probe = functools.cache(gpulock.probe)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"gpulock{_PARAMETERS}: lock GPUs for the test, or skip it")
    config.addinivalue_line("markers", f"gpu{_PARAMETERS}: as gpulock, unless it is the project's")
    _pytest_names.restore_fixtures(config)
    config.pluginmanager.register(_pytest_names.Notes())
    config.pluginmanager.register(_pytest_timer.Timers(config), _pytest_timer.NAME)
    config.pluginmanager.register(_pytest_wait.Summary())
    _probe.cache_clear()


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skips before any fixture runs, since one of a wider scope may need the GPU too."""
    if _marker(item) or _uses_gpu_lock(item):
        _require_gpus(_terms(item)["count"])


def _uses_gpu_lock(item: pytest.Item) -> bool:
    names = getattr(item, "fixturenames", ())
    return "gpu_lock" in names and not _pytest_names.has_own_fixture(item, "gpu_lock")


def _marker(item: pytest.Item) -> pytest.Mark | None:
    """The closest marker that asks for a lock."""
    for marker in item.iter_markers():
        if marker.name == "gpulock" or (
            marker.name == "gpu" and _pytest_names.gpu_marker_is_ours(item)
        ):
            return marker
    return None


def _fault(marker: pytest.Mark) -> str | None:
    count = marker.args[0] if marker.args else marker.kwargs.get("count", 1)
    if len(marker.args) + ("count" in marker.kwargs) > 1 or marker.kwargs.keys() - _KEYWORDS:
        return f"the marker is {marker.name}{_PARAMETERS}"
    if count != "all" and not (isinstance(count, int) and count > 0):
        return f"{count!r} is not a number of GPUs, or 'all'"
    return None


def _terms(item: pytest.Item) -> dict[str, Any]:
    """What the closest marker asks for, as arguments of acquire()."""
    marker = _marker(item)
    if not marker:
        # The test uses our fixtures, so a `gpu` marker that reads as ours is meant for us.
        marker = item.get_closest_marker("gpu")
        if not marker or _fault(marker):
            return {"count": 1}
    if fault := _fault(marker):
        pytest.fail(f"gpulock: {fault}", pytrace=False)
    return {"count": marker.args[0] if marker.args else 1, **marker.kwargs}


def _require_gpus(count: int | str) -> None:
    found = _probe(1 if count == "all" else count)
    if found.skip:
        # The private argument makes the summary name the test's line and not this one.
        where = {"_use_item_location": True} if _pytest_names.PYTEST_VERSION >= (7,) else {}
        raise pytest.skip.Exception(found.message, **where)
    if not found:
        pytest.fail(f"gpulock: {found.message}", pytrace=False)


def _hold(item: pytest.Item, terms: dict[str, Any]) -> Iterator[gpulock.Lock]:
    _require_gpus(terms["count"])
    with contextlib.ExitStack() as stack:
        lock = _pytest_wait.acquire(item, terms, stack)
        yield stack.enter_context(lock.nested())
        empty_torch_cache()


@pytest.fixture
def gpu_lock(request: pytest.FixtureRequest) -> Iterator[gpulock.Lock]:
    """The lock on the test's GPUs: any one, or what its marker asks for."""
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
    if _uses_gpu_lock(request.node):
        yield request.getfixturevalue("gpu_lock")
    elif _marker(request.node):
        # A test that is not told its ordinals will use the first ones.
        terms = _terms(request.node)
        devices = None if terms["count"] == "all" else range(terms["count"])
        yield from _hold(request.node, {**terms, "devices": devices})
    else:
        yield None
