# SPDX-License-Identifier: MIT
"""What plugin.py runs, in this order, on the declared devices a and b."""

import os
import subprocess
import sys
import types

import pytest
from support import parties

import gpulock

emptied_while_held = []


def held_ids():
    return [device for lock in gpulock.held() for device in lock.ids]


def test_the_default_is_one_whole_device(gpu, gpus, gpu_lock, request):
    assert (gpu, gpus, gpu_lock.ids) == (0, (0,), ("a",))
    (holder,) = parties("holders")
    assert (holder["shared"], holder["label"]) == (False, request.node.nodeid)


@pytest.mark.gpu(2, fraction=0.25)
def test_a_count_and_a_fraction(gpus):
    assert gpus == (0, 1)
    assert [holder["fraction"] for holder in parties("holders")] == [0.25, 0.25]


@pytest.mark.gpu("all", memory="12G")
def test_all_and_memory(gpus):
    assert [holder["fraction"] for holder in parties("holders")] == [0.5, 0.5]


@pytest.mark.gpu(min_memory="24G", ignore_outsiders=True)
def test_a_least_size(gpu):
    assert gpu == 0


@pytest.mark.gpu
def test_the_marker_alone():
    assert held_ids() == ["a"]


@pytest.fixture
def model():
    assert held_ids()
    yield
    assert held_ids()


@pytest.mark.parametrize("long_name", ["é" * 200])
def test_the_lock_outlasts_other_fixtures(model, gpu, long_name):
    assert parties("holders")[0]["label"].endswith("]")


def test_children_and_inner_locks_nest(gpu):
    subprocess.run(["gpulock", "run", "-n", "-d", str(gpu), "true"], check=True)
    with gpulock.device_lock(gpu):
        assert sorted(holder["depth"] for holder in parties("holders")) == [0, 1]


def test_a_fixture_asked_for_late(request):
    assert request.getfixturevalue("gpu") == 0


def test_with_torch_loaded(gpu):
    sys.modules["torch.cuda"] = types.SimpleNamespace(
        is_initialized=lambda: True, empty_cache=lambda: emptied_while_held.append(held_ids())
    )


def test_torchs_cache_was_emptied_before_release():
    del sys.modules["torch.cuda"]
    assert emptied_while_held == [["a"]]


@pytest.mark.xfail(raises=KeyError, strict=True)
def test_that_fails(gpu):
    raise KeyError


def test_nothing_is_left():
    assert not parties("holders")
    assert "GPULOCK_TOKEN" not in os.environ


@pytest.mark.parametrize(
    "_",
    [
        pytest.param(None, marks=pytest.mark.gpu(**terms))
        for terms in (
            {"count": 3},
            {"count": "two"},
            {"count": 0},
            {"fracton": 0.5},
            {"fraction": "half"},
            {"memory": "80G"},
            {"min_memory": "80G"},
        )
    ],
)
def test_refused(gpu, _):
    raise AssertionError("this must not run")
