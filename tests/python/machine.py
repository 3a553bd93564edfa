# SPDX-License-Identifier: MIT
"""The probe, the status and the version."""

import json
import os

import pytest
from support import finish, parties, until

import gpulock

PROBE = "import gpulock; p = gpulock.probe(); print(p.state.name, bool(p), p.skip, p.message)"


@pytest.mark.parametrize(
    ("machine", "required", "verdict", "text"),
    [
        ("gpu", "0", "USABLE True False", "1 NVIDIA GPU"),
        ("stub", "0", "STUB False True", "libcuda.so.1"),
        ("stub", "1", "STUB False False", "GPULOCK_REQUIRE_GPU"),
        ("gpu; fail cuInit 803", "0", "BROKEN_HOST False False", "803"),
    ],
)
def test_probe(doubles, start, machine, required, verdict, text):
    doubles(machine)
    output = finish(start("-c", PROBE, env={**os.environ, "GPULOCK_REQUIRE_GPU": required}))
    assert output.startswith(verdict)
    assert text in output


def test_probe_counts():
    assert gpulock.probe(2)
    assert gpulock.probe(3).state is gpulock.State.NO_DEVICE
    for count in (0, -1, (1 << 32) + 1):
        with pytest.raises(gpulock.RequestError):
            gpulock.probe(count)


def test_status_is_the_commands(start):
    with gpulock.device_lock(1, label='"größe"'):
        ours = parties("holders")
        theirs = json.loads(finish(start("status", "--json", program="gpulock")))
    assert ours == parties("holders", theirs)
    assert [(party["pid"], party["label"]) for party in ours] == [(os.getpid(), '"größe"')]


def test_status_says_why_a_request_waits(start):
    finish(start("disable", "b", "--reason", "fan", program="gpulock"))
    with gpulock.device_lock(0):
        waiter = start("run", "--nice", "true", program="gpulock")
        until(lambda: gpulock.status()["queue"])
        status = gpulock.status()
    assert [device["state"] for device in status["devices"]] == ["held", "disabled"]
    assert status["devices"][1]["disabled"]["reason"] == "fan"
    (request,) = status["queue"]
    assert (request["pid"], request["nice"], request["reason"]) == (waiter.pid, True, "held")
    assert request["expected_start"] is None


def test_version_is_the_commands(start):
    assert gpulock.__version__ in finish(start("--version", program="gpulock")).split()


def test_a_card_is_held_for_other_directories_too(doubles, start, tmp_path):
    doubles("gpu")
    take = "import gpulock; gpulock.acquire(timeout=0); print('held', flush=True); input()"
    holder = start("-c", take)
    assert holder.stdout.readline() == "held\n"
    other = start("-c", take, env={**os.environ, "GPULOCK_DIR": str(tmp_path / "other")})
    assert "another lock directory or container" in finish(other, 1)


def test_a_lock_that_is_private_to_a_container_warns(start):
    private = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /var/tmp && exec "$@"', "sh"]
    if start(program="true", wrapper=private).wait() or gpulock.__file__.startswith("/var/tmp"):
        pytest.skip("needs to mount over /var/tmp")
    env = {**os.environ, "GPULOCK_DIR": "", "container": "test"}
    output = finish(start("-c", "import gpulock; gpulock.acquire()", wrapper=private, env=env))
    assert "RuntimeWarning: gpulock: /var/tmp/gpulock is private to this container" in output


CHOOSE = """
import gpulock
for terms in ({}, {"count": 1, "devices": 0}, {"fraction": 0.5}, {"devices": 0, "memory": "8G"},
              {"devices": 0}, {"shared": True}, {"memory": "2G"}, {"ignore_outsiders": True}):
    try:
        gpulock.acquire(timeout=0, **terms).release()
        print("granted")
    except gpulock.BusyError:
        print("busy")
"""


def test_a_choice_or_a_budget_waits_for_outsiders(doubles, start):
    doubles("gpu used=20G; process pid=1 memory=20G")
    assert finish(start("-c", CHOOSE)).split() == ["busy"] * 4 + ["granted"] * 4


WORKER = """
import gpulock, sys
for line in sys.stdin:
    gpulock.acquire(timeout=0).release()
    print("had it", flush=True)
"""


def test_the_workers_of_one_job_do_not_wait_for_each_other(doubles, start):
    doubles("gpu")
    first, second = start("-c", WORKER), start("-c", WORKER)
    for worker in (first, second, first):
        print(file=worker.stdin, flush=True)
        assert worker.stdout.readline() == "had it\n"
        doubles(f"gpu used=20G; process pid={worker.pid} memory=20G load=90")


def test_a_least_size(monkeypatch):
    monkeypatch.setenv("GPULOCK_DEVICES", "a:24G,b:79.6G")
    with gpulock.acquire(min_memory="80G") as lock:
        assert lock.ids == ("b",)
    with pytest.raises(gpulock.Error, match=r"24G, 79\.[56]G"):
        gpulock.acquire(min_memory="96G")
