# SPDX-License-Identifier: MIT
"""Requests, errors, and how long a lock lasts."""

import errno
import gc
import math
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from fractions import Fraction

import pytest
from support import finish, in_a_fork, is_free, parties, until

import gpulock


def test_a_block_excludes_the_command_and_releases_on_an_exception(start):
    def fail_inside():
        with gpulock.device_lock(1, label="training") as lock:
            assert (lock.ids, lock.ordinals, lock.held) == (("b",), (1,), True)
            assert "training" in finish(start("run", "-nd1", "true", program="gpulock"), 75)
            raise KeyError

    with pytest.raises(KeyError):
        fail_inside()
    finish(start("run", "-nd1", "true", program="gpulock"))


@pytest.mark.parametrize(
    ("terms", "ids"),
    [
        ({}, ("a",)),
        ({"devices": 1}, ("b",)),
        ({"devices": "b, a"}, ("b", "a")),
        ({"devices": ["b", 0]}, ("b", "a")),
        ({"devices": range(2), "count": 1}, ("a",)),
        ({"count": 2}, ("a", "b")),
        ({"count": "all"}, ("a", "b")),
        ({"idle": True, "idle_memory": "2G", "timeout": math.inf}, ("a",)),
    ],
)
def test_devices(terms, ids):
    with gpulock.acquire(**terms) as lock:
        assert lock.ids == ids
        assert lock.ordinals == tuple("ab".index(device) for device in ids)


@pytest.mark.parametrize(
    "third",
    [
        {"fraction": "1/3"},
        {"fraction": 1 / 3},
        {"fraction": Fraction(1, 3)},
        {"memory": "8G"},
        {"memory": 8 << 30},
        {"memory": 8e9},
    ],
)
def test_three_thirds_fill_a_device(third):
    for _ in range(3):
        gpulock.device_lock(0, timeout=0, **third)
    with pytest.raises(gpulock.BusyError):
        gpulock.device_lock(0, timeout=0, **third)
    gpulock.device_lock(0, timeout=0, shared=True)


@pytest.mark.parametrize(
    ("policy", "terms", "device"),
    [
        ("arrival", {}, "a"),
        ("arrival", {"pack": True}, "b"),
        ("fair", {}, "b"),
        ("fair", {"spread": True}, "a"),
    ],
)
def test_where_a_share_goes(start, policy, terms, device):
    finish(start("policy", policy, program="gpulock"))
    gpulock.device_lock("b", fraction="1/2")
    assert gpulock.acquire(fraction="1/4", **terms).ids == (device,)


@pytest.mark.parametrize("what", [{"devices": 0}, {"name": "cache"}])
def test_a_nice_waiter_lets_a_later_one_go_first(what):
    served = []

    def wait(label, **terms):
        with gpulock.acquire(label=label, **what, **terms):
            served.append(label)

    with ThreadPoolExecutor(2) as pool, gpulock.acquire(**what):
        pool.submit(wait, "nice", nice=True)
        until(lambda: len(gpulock.status()["queue"]) == 1)
        pool.submit(wait, "later")
        until(lambda: len(gpulock.status()["queue"]) == 2)
    assert served == ["later", "nice"]


def test_a_named_lock(holder):
    holder("--name", "theirs")
    with pytest.raises(gpulock.BusyError):
        gpulock.named_lock("theirs", timeout=0)
    with gpulock.named_lock("ours") as lock:
        assert (lock.ids, lock.ordinals) == (("ours",), ())
        assert "CUDA_VISIBLE_DEVICES" not in lock.environment()
        assert is_free(0)


@pytest.mark.parametrize("timeout", [0.01, 1e-5, "10ms", timedelta(milliseconds=10)])
def test_a_timeout_names_the_holder(timeout):
    gpulock.device_lock(0, label="hog")
    with pytest.raises(TimeoutError, match=r"^timed out: .*hog") as caught:
        gpulock.device_lock(0, timeout=timeout)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.errno) == (gpulock.TimedOutError, errno.ETIMEDOUT)
    assert str(copy) == str(caught.value)


@pytest.mark.parametrize(
    ("terms", "kind", "text"),
    [
        ({"devices": -1}, ValueError, "no device -1"),
        ({"devices": []}, ValueError, "not a device"),
        ({"devices": 2}, gpulock.NoDeviceError, "no device 2"),
        ({"devices": 1 << 32}, gpulock.NoDeviceError, "no device"),
        ({"count": 3}, gpulock.NoDeviceError, "only 2"),
        ({"count": 0}, ValueError, "0 devices"),
        ({"fraction": 1.5}, ValueError, "at most 1"),
        ({"fraction": 0}, ValueError, "more than 0"),
        ({"memory": 8}, ValueError, "needs a unit"),
        ({"memory": "25G"}, ValueError, "more memory"),
        ({"timeout": -1}, ValueError, "not a time"),
        ({"timeout": math.nan}, ValueError, "not a time"),
        ({"shared": True, "fraction": 0.5}, ValueError, "only one of"),
        ({"pack": True, "spread": True}, ValueError, "both pack and spread"),
        ({"name": "a\0b"}, ValueError, "NUL"),
        ({"name": "../x"}, ValueError, "not a name"),
        ({"name": "x", "count": 1}, ValueError, "no devices"),
        ({"label": "x" * 256}, ValueError, "longer than"),
    ],
)
def test_bad_requests(terms, kind, text):
    with pytest.raises(gpulock.Error, match=text) as caught:
        gpulock.acquire(**terms)
    assert isinstance(caught.value, kind)
    assert not parties("holders")


def test_a_mistyped_keyword():
    with pytest.raises(TypeError, match="'fracton'"):
        gpulock.device_lock(0, fracton=0.5)


def test_a_missing_name_or_device_does_not_mean_any_gpu():
    with pytest.raises(gpulock.RequestError):
        gpulock.named_lock(None)
    with pytest.raises(gpulock.NoDeviceError):
        gpulock.device_lock(None)


def test_a_directory_that_may_not_be_used(tmp_path):
    (tmp_path / "locks").mkdir(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(PermissionError, match="GPULOCK_DIR"):
            gpulock.acquire()
    finally:
        os.seteuid(user)


def test_a_forgotten_lock_stays_held_and_can_be_found():
    gpulock.device_lock(0)
    gc.collect()
    assert not is_free(0)
    (lock,) = gpulock.held()
    lock.release()
    assert is_free(0)


def test_any_threads_may_release_and_a_released_lock_guards_no_block():
    lock = gpulock.device_lock(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(gpulock.Lock.release, [lock] * 8))
    assert is_free(0)
    with pytest.raises(gpulock.Error, match="no longer holds a"), lock:
        pass


def test_a_forked_child_neither_owns_nor_releases():
    def child():
        assert not lock.held
        lock.release()
        assert not is_free(0)

    with gpulock.device_lock(0) as lock:
        in_a_fork(child)
        assert not is_free(0)


def test_a_child_with_the_environment_sees_only_the_device_and_nests(start):
    code = "import gpulock; print(*gpulock.acquire(count='all', timeout=0).ids)"
    with gpulock.device_lock(1) as lock:
        finish(start("-c", code), 1)
        assert finish(start("-c", code, env=lock.environment())) == "b\n"
        assert lock.environment({"KEPT": "1"}).keys() >= {"KEPT", "GPULOCK_TOKEN"}
    assert "GPULOCK_TOKEN" not in os.environ


def test_nested_lets_this_process_and_its_forks_in():
    before = dict(os.environ)
    with gpulock.device_lock(1) as lock:
        with lock.nested():
            in_a_fork(lambda: gpulock.device_lock(1, timeout=0))
            with gpulock.device_lock(1):
                assert not is_free(1)
        assert not is_free(1)
    assert dict(os.environ) == before
