# SPDX-License-Identifier: MIT
"""Every case has its own lock directory and two declared devices, a and b."""

import os
import shutil
import subprocess
import sys

import pytest

import gpulock


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("GPULOCK_DIR", str(tmp_path / "locks"))
    monkeypatch.setenv("GPULOCK_DEVICES", "a:24G,b:24G")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.chdir(tmp_path)
    yield
    for lock in gpulock.held():
        lock.release()


@pytest.fixture
def start():
    """Starts Python, or another program, with pipes. What is left of it is killed afterwards."""
    children = []

    def start(*arguments, wrapper=(), program=sys.executable, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = [*wrapper, program, *arguments]
        children.append(subprocess.Popen(command, text=True, env=env, **pipes))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def holder(start):
    """Starts `gpulock run` and returns once it holds. It lets go when its input is closed."""

    def holder(*options):
        child = start("run", *options, "sh", "-c", "echo held; cat", program="gpulock")
        assert child.stdout.readline() == "held\n"
        return child

    return holder


@pytest.fixture
def doubles(tmp_path, monkeypatch):
    """Describes the machine that the driver doubles show to children, also to running ones."""
    if os.path.exists("/proc/driver/nvidia") or os.path.exists("/dev/kfd"):
        pytest.skip("the doubles cannot hide this machine's GPU")
    monkeypatch.delenv("GPULOCK_DEVICES")
    # Copies, since holders mark these files, and other suites have cards with the same ids.
    copies = shutil.copytree(os.environ["TEST_BUILD"] + "/tests/doubles", tmp_path / "doubles")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(copies), prepend=":")
    for name in ("MACHINE", "MEMORY", "LOG"):
        monkeypatch.setenv(f"DOUBLE_{name}", str(tmp_path / name.lower()))

    def describe(description):
        (tmp_path / "next").write_text(description)
        (tmp_path / "next").replace(tmp_path / "machine")

    return describe
