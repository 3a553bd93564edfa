# SPDX-License-Identifier: MIT
"""RLock."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from support import in_a_fork, is_free, parties

import gpulock
from gpulock._request import seconds, validate


def enter(rlock):
    with rlock as lock:
        return lock


def test_it_is_held_from_the_first_entry_to_the_last_exit_and_can_be_reused():
    rlock = gpulock.RLock(devices=iter([1]), label="benchmark")
    for _ in range(2):
        assert is_free(1)
        with rlock as outer:
            assert enter(rlock) is outer
            assert [holder["label"] for holder in parties("holders")] == ["benchmark"]
    assert is_free(1)
    assert "GPULOCK_TOKEN" not in os.environ


def test_it_decorates_a_function_that_recurses_and_fails():
    @gpulock.RLock(devices=0)
    def descend(depth):
        assert not is_free(0)
        return descend(depth - 1) if depth else 1 / 0

    with pytest.raises(ZeroDivisionError):
        descend(3)
    assert is_free(0)
    assert descend.__name__ == "descend"


def test_it_refuses_functions_whose_body_runs_later():
    async def coroutine():
        pass

    def generator():
        yield

    async def both():
        yield

    for function in (coroutine, generator, both):
        with pytest.raises(TypeError, match="after the lock is released"):
            gpulock.RLock()(function)


@pytest.mark.parametrize("terms", [{}, {"devices": 0}, {"shared": True}, {"name": "x"}])
def test_threads_enter_one_at_a_time_in_order(terms):
    waiting, order = threading.Semaphore(0), []
    announced = set()

    def progress(*_):
        if threading.get_ident() not in announced:
            announced.add(threading.get_ident())
            waiting.release()

    rlock = gpulock.RLock(progress=progress, **terms)
    append = rlock(order.append)
    with ThreadPoolExecutor(4) as pool:
        with rlock:
            for i in range(4):
                pool.submit(append, i)
                assert waiting.acquire(timeout=120)
            assert not order
        append("again")
    assert order == [0, 1, 2, 3, "again"]


@pytest.mark.parametrize(
    ("terms", "kind"),
    [
        ({"timeout": 0}, gpulock.BusyError),
        ({"timeout": "10ms"}, gpulock.TimedOutError),
        ({"progress": lambda *_: 1 / 0}, ZeroDivisionError),
    ],
)
def test_a_failed_entry_leaves_it_usable(terms, kind):
    rlock = gpulock.RLock(devices=0, **terms)
    with ThreadPoolExecutor(1) as pool:
        for in_the_way in (lambda: rlock, lambda: gpulock.device_lock(0)):
            with in_the_way():
                assert isinstance(pool.submit(enter, rlock).exception(), kind)
                assert not is_free(0)
            assert enter(rlock).ids == ("a",)


def test_the_wait_for_other_threads_counts_towards_the_timeout(monkeypatch):
    def acquire(**terms):
        timeouts.append(terms["timeout"])
        return gpulock.acquire(**terms)

    timeouts, waiting = [], threading.Event()
    monkeypatch.setattr("gpulock._rlock.acquire", acquire)
    rlock = gpulock.RLock(timeout="1h", progress=lambda *_: waiting.set())
    with ThreadPoolExecutor(1) as pool, rlock:
        pool.submit(enter, rlock)
        assert waiting.wait(120)
    assert 3000 < timeouts[1] < 3600


@pytest.mark.parametrize(
    ("timeout", "length"),
    [
        (None, math.inf),
        (math.inf, math.inf),
        (0, 0),
        (1e-3, 0.001),
        (timedelta(hours=1), 3600),
        (" 90 ", 90),
        ("250 MSEC", 0.25),
        ("1day 2hrs 3mins 4.5seconds", 93784.5),
        ("1:30:05", 5405),
        (" 2-12", 216000),
        ("2-12:01:02", 216062),
    ],
)
def test_every_kind_of_timeout_has_a_length(timeout, length):
    validate({"timeout": timeout})
    assert seconds(timeout) == length


def test_bad_keywords_are_refused_at_once():
    with pytest.raises(TypeError, match="fracton"):
        gpulock.RLock(fracton=0.5)
    with pytest.raises(gpulock.RequestError, match="not a time"):
        gpulock.RLock(timeout="soon")


def test_a_lock_released_by_hand_guards_no_inner_block():
    rlock = gpulock.RLock()
    with rlock as lock:
        lock.release()
        with pytest.raises(gpulock.Error, match="no longer holds"):
            enter(rlock)
    assert enter(rlock) is not lock


def test_another_thread_cannot_leave_it():
    rlock = gpulock.RLock(devices=0)
    with rlock, ThreadPoolExecutor(1) as pool:
        assert "the thread that entered" in str(pool.submit(rlock.__exit__).exception())
        assert not is_free(0)


def test_a_forked_child_is_not_inside():
    def child():
        with pytest.raises(gpulock.BusyError, match="held by"):
            enter(rlock)

    rlock = gpulock.RLock(devices=0, timeout=0)
    with rlock:
        in_a_fork(child)
