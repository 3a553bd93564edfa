# SPDX-License-Identifier: MIT
"""use() while CUDA has not started: the same terms, other terms, failures and threads."""

import errno
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import lru_cache
from types import SimpleNamespace

import pytest
from support import finish, parties

import gpulock


def variables():
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


def interrupt(*_):
    raise KeyboardInterrupt


def test_the_cards_become_the_first_ones_until_release(holder):
    holder("-d", "a")
    before = variables()
    with gpulock.use() as lock:
        assert (lock.ids, lock.ordinals) == (("b",), (0,))
        assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["GPULOCK_IDS"]) == ("1", "b")
        with gpulock.device_lock(0, timeout=0) as inner:
            assert inner.ids == ("b",)
    assert variables() == before
    assert gpulock.use().held
    assert not lock.held


@pytest.mark.parametrize(
    "spellings",
    [
        [{}, {"count": 1}, {"count": " 01 "}, {"devices": None, "shared": False}],
        [{}, {"timeout": 0}, {"nice": True, "label": "x", "progress": print, "idle": True}],
        [{"devices": value} for value in (1, "1", [1], "b", (" b ",), iter([1]), range(1, 2))],
        [{"devices": value} for value in ("b,a", [1, 0], "1, a")],
        [{"count": "all"}, {"count": "ALL"}],
        [{"fraction": value} for value in (0.25, "1/4", "25%", " 2 / 8 ", Fraction(1, 4), ".25")],
        [{"fraction": 1 / 3}, {"fraction": "1/3", "spread": True}],
        [{"memory": value} for value in ("8G", "8 gib", "8192MB", 8 << 30, 8.0 * 2**30)],
        [{"min_memory": "1.5G"}, {"min_memory": "1536M"}],
    ],
)
def test_the_same_terms_give_the_same_lock(spellings):
    lock, after = gpulock.use(**spellings[0]), variables()
    for terms in spellings[1:]:
        assert gpulock.use(**terms) is lock
        assert (gpulock.held(), variables()) == ([lock], after)


def test_other_terms_replace_the_lock():
    before, locks = variables(), []
    for terms, mask in [
        ({"devices": 1}, "1"),
        ({"devices": 0}, "0"),
        ({"count": 2}, "0,1"),
        ({"devices": [1, 0]}, "1,0"),
        ({"devices": 1, "fraction": 0.5}, "1"),
        ({"devices": 1, "fraction": 0.75}, "1"),
        ({"devices": 1, "memory": "8G"}, "1"),
        ({"devices": 1, "memory": "8M"}, "1"),
        ({"devices": 1, "shared": True}, "1"),
        ({"devices": 1}, "1"),
        ({"devices": 1, "uuid": True}, "b"),
    ]:
        lock = gpulock.use(**terms)
        assert lock not in locks
        assert (gpulock.held(), os.environ["CUDA_VISIBLE_DEVICES"]) == ([lock], mask)
        assert os.environ["GPULOCK_TOKEN"].count(",") == mask.count(",")
        locks.append(lock)
    for lock in locks:
        assert "GPULOCK_TOKEN" in os.environ
        lock.release()
    assert variables() == before


def test_a_cell_that_sets_a_mask_first_may_run_again(monkeypatch):
    for _ in range(2):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
        lock = gpulock.use(devices=0)
        assert (lock.ids, os.environ["CUDA_VISIBLE_DEVICES"]) == (("b",), "1")
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    with gpulock.use() as lock:
        assert lock.ids == ("a",)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize(
    ("terms", "error"),
    [
        ({"count": 3}, gpulock.NoDeviceError),
        ({"devices": "c"}, gpulock.NoDeviceError),
        ({"memory": "25G"}, gpulock.RequestError),
        ({"fraction": "half"}, gpulock.RequestError),
        ({"timeout": "soon"}, gpulock.RequestError),
        ({"name": "build"}, gpulock.RequestError),
        ({"gpus": 2}, TypeError),
    ],
)
def test_a_mistake_costs_nothing(terms, error):
    for prepare in (lambda: None, gpulock.use):
        prepare()
        before = gpulock.held(), variables()
        with pytest.raises(error):
            gpulock.use(**terms)
        assert (gpulock.held(), variables()) == before


@pytest.mark.parametrize("had_one", [False, True])
@pytest.mark.parametrize(
    ("terms", "error"),
    [
        ({"timeout": 0}, gpulock.BusyError),
        ({"timeout": 0.01}, gpulock.TimedOutError),
        ({"progress": interrupt}, KeyboardInterrupt),
    ],
)
def test_a_failed_wait_leaves_nothing(holder, caplog, had_one, terms, error):
    holder("-d", "a")
    before = variables()
    if had_one:
        gpulock.use()
    with pytest.raises(error):
        gpulock.use(count=2, **terms)
    assert (gpulock.held(), variables(), parties("waiters")) == ([], before, [])
    assert ("b was given up" in caplog.text) == had_one
    assert gpulock.use(timeout=0).ids == ("b",)


@pytest.mark.parametrize(
    "preset",
    [
        {},
        {"XLA_PYTHON_CLIENT_PREALLOCATE": "true", "TF_FORCE_GPU_ALLOW_GROWTH": ""},
        {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".2", "TF_FORCE_GPU_ALLOW_GROWTH": "false"},
        {"XLA_CLIENT_MEM_FRACTION": ".2"},
    ],
)
@pytest.mark.parametrize(
    ("option", "terms"),
    [
        ("--gpus=1", {}),
        ("--shared", {"shared": True}),
        ("--fraction=1/4", {"fraction": 0.25}),
        ("--mem=8G", {"memory": "8G"}),
    ],
)
def test_it_sets_what_the_command_does(start, monkeypatch, preset, option, terms):
    def changes(after):
        changed = dict(after.items() - before.items())
        return {name: changed[name] for name in changed if not name.startswith("GPULOCK_")}

    for name, value in preset.items():
        monkeypatch.setenv(name, value)
    before = dict(os.environ)
    listing = finish(start("run", option, "env", "-0", program="gpulock", env=before))
    expected = changes(dict(entry.split("=", 1) for entry in listing.split("\0")[:-1]))
    with gpulock.acquire(**terms) as lock:
        assert changes(lock.environment()) == expected
        with lock.nested():
            assert changes(os.environ) == {n: expected[n] for n in expected if "CUDA" not in n}
    with gpulock.use(**terms):
        assert changes(os.environ) == expected
    assert dict(os.environ) == before


def test_it_does_not_renumber_another_locks_cards():
    with gpulock.device_lock(0), pytest.raises(gpulock.Error, match="holds a by another") as caught:
        gpulock.use()
    assert caught.value.errno == errno.EALREADY


def test_it_may_end_before_or_after_a_nested_block():
    before = variables()
    with gpulock.named_lock("data") as named:
        with named.nested():
            lock = gpulock.use()
        assert os.environ["GPULOCK_TOKEN"] == lock.environment()["GPULOCK_TOKEN"]
        with named.nested():
            lock.release()
            assert "CUDA_VISIBLE_DEVICES" not in os.environ
    assert variables() == before


def test_threads_get_one_lock(holder):
    other, waiting = holder("-g", "2"), threading.Event()
    with ThreadPoolExecutor(3) as pool:
        try:
            calls = [pool.submit(gpulock.use, progress=lambda *_: waiting.set()) for _ in range(3)]
            waiting.wait()
            with pytest.raises(gpulock.BusyError, match="another thread"):
                gpulock.use(timeout=0)
            with pytest.raises(gpulock.TimedOutError, match="another thread"):
                gpulock.use(timeout=0.01)
        finally:
            finish(other)
    assert [call.result() for call in calls] == gpulock.held() * 3


def test_torch_counts_again(monkeypatch):
    count = lru_cache(lambda: len(os.environ.get("CUDA_VISIBLE_DEVICES", "0,1").split(",")))
    monkeypatch.setitem(sys.modules, "torch.cuda", SimpleNamespace(device_count=count))
    assert count() == 2
    with gpulock.use():
        assert count() == 1
    assert count() == 2
