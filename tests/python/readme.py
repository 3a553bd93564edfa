# SPDX-License-Identifier: MIT
"""The package's README, and the example script, under each start method of multiprocessing."""

import os
import re
import textwrap
from pathlib import Path

import pytest
from support import START_METHODS, finish

SOURCE = Path(os.environ["TEST_SOURCE"])
README = (SOURCE / "bindings/python/README.md").read_text()
BLOCKS = [
    block for block in re.findall(r"```python\n(.*?)```", README, re.DOTALL) if "torch" not in block
]

# What the examples take for granted. A pool comes first, so that a fork server is already running.
SCRIPT = """
import asyncio, gpulock, multiprocessing, runpy, subprocess, sys

work = range(8)

def train(*_):
    assert gpulock.held()

async def serve(_):
    train()

def job(_):
    gpulock.device_lock(0, fraction="1/2", timeout=60).release()

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    with multiprocessing.Pool(1) as pool:
        pool.map(job, work)
{}
    assert not gpulock.held()
"""


def run(start, method, code):
    Path("script.py").write_text(SCRIPT.format(textwrap.indent(code, "    ")))
    return finish(start("script.py", method))


@pytest.mark.parametrize("method", START_METHODS)
def test_the_readme(start, method):
    assert any("multiprocessing.Pool" in block for block in BLOCKS)
    # The pytest that one example starts finds this test, and needs only this interpreter.
    Path("test_it.py").write_text("def test_it(gpu): pass")
    code = "\n".join(BLOCKS).replace('["pytest",', '[sys.executable, "-m", "pytest",')
    assert " 1 passed " in run(start, method, code)


@pytest.mark.parametrize("method", START_METHODS)
def test_the_script(doubles, start, monkeypatch, method):
    doubles("gpu")
    monkeypatch.setenv("PYTHONPATH", str(SOURCE / "examples/python"), prepend=":")
    assert "filled" in run(start, method, "runpy.run_module('take_turns')")
