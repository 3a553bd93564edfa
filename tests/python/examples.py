# SPDX-License-Identifier: MIT
"""The examples three ways: in parallel on the doubles, on the stub, and with a GPU required.

The doubles share each card's memory between processes, so an overlap fails an allocation. They
also keep the first holders in their work until every other process has come to wait.
"""

import json
import os
from pathlib import Path

import pytest
from support import finish, parties, until

EXAMPLES = Path(os.environ["TEST_SOURCE"], "examples/python")
SCRIPT = str(EXAMPLES / "take_turns.py")
PYTEST = ("-m", "pytest", "-rs", str(EXAMPLES / "test_kernels.py"))
TWO_GPUS = "gpu; gpu"
STALLED = TWO_GPUS + "; hang cuCtxSynchronize"


@pytest.fixture
def contend(doubles, start):
    """Lets stalled children go on once that many hold and wait. Returns what they print."""

    def has_crowd(children, holders, waiters):
        assert all(child.poll() is None for child in children)
        status = json.loads(finish(start("status", "--json", program="gpulock")))
        pids = [
            {party["pid"] for party in parties(role, status)} for role in ("holders", "waiters")
        ]
        return list(map(len, pids)) == [holders, waiters]

    def contend(children, holders, waiters):
        try:
            until(lambda: has_crowd(children, holders, waiters))
        finally:
            doubles(TWO_GPUS)
        return [finish(child) for child in children]

    doubles(STALLED)
    return contend


def test_the_doubles_notice_an_overlap(doubles, start, tmp_path, monkeypatch):
    doubles(STALLED)
    log = tmp_path / "log"
    log.touch()
    start(SCRIPT)
    until(lambda: "cuCtxSynchronize" in log.read_text())
    # A declared device is private to its directory, so the second script does not wait.
    monkeypatch.setenv("GPULOCK_DIR", str(tmp_path / "other locks"))
    monkeypatch.setenv("GPULOCK_DEVICES", "unrelated")
    assert "cuMemAlloc_v2 failed with CUDA error 2" in finish(start(SCRIPT), 1)


def test_scripts_take_turns(contend, start):
    for output in contend([start(SCRIPT) for _ in range(3)], holders=1, waiters=2):
        assert "filled 14745 MiB of GPU-aaaa0000-" in output


def test_workers_and_separate_runs_take_turns(contend, start):
    for output in contend([start(*PYTEST, "-n2") for _ in range(2)], holders=2, waiters=2):
        assert " 9 passed in " in output


def test_workers_nest_in_gpulock_run(contend, start):
    run = start(*PYTEST, "-n2", wrapper=("gpulock", "run", "-d1"))
    (output,) = contend([run], holders=2, waiters=1)
    assert " 8 passed, 1 skipped in " in output


def test_the_stub_skips_after_one_probe_a_count(doubles, start, tmp_path):
    doubles("stub")
    output = finish(start(*PYTEST))
    assert " 9 skipped in " in output
    assert "stub" in output
    assert (tmp_path / "log").read_text().count("cuInit") == 2
    assert "stub" in finish(start(SCRIPT), 77)


@pytest.mark.parametrize(
    ("machine", "required", "text"),
    [("stub", "1", "GPULOCK_REQUIRE_GPU"), ("gpu; fail cuInit 803", "0", "803")],
)
def test_a_required_gpu_or_a_broken_host_fails(
    doubles, start, monkeypatch, machine, required, text
):
    doubles(machine)
    monkeypatch.setenv("GPULOCK_REQUIRE_GPU", required)
    output = finish(start(*PYTEST), 1)
    assert " 9 errors in " in output
    assert text in output
    assert text in finish(start(SCRIPT), 1)
