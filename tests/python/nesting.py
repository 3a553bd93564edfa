# SPDX-License-Identifier: MIT
"""nested() with threads, and under each start method of multiprocessing."""

import contextlib
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import START_METHODS, finish

import gpulock


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_threads_may_leave_in_any_order(order):
    def token(lock):
        return lock.environment()["GPULOCK_TOKEN"]

    def begin(i):
        lock = blocks[i].enter_context(gpulock.named_lock(f"lock{i}"))
        return blocks[i].enter_context(lock.nested())

    before = dict(os.environ)
    blocks = [contextlib.ExitStack() for _ in order]
    threads = [ThreadPoolExecutor(1) for _ in order]
    locks = {i: threads[i].submit(begin, i).result() for i in range(3)}
    for i in order:
        assert os.environ["GPULOCK_TOKEN"] == token(locks[max(locks)])
        with threads[i]:
            threads[i].submit(blocks[i].close).result()
        del locks[i]
    assert dict(os.environ) == before


# A fork server starts in the first block and outlives it.
CHILDREN = """
import gpulock, multiprocessing, sys

def gets_in():
    try:
        return gpulock.device_lock(0, timeout=0).release() is None
    except gpulock.BusyError:
        return False

def child_gets_in():
    with multiprocessing.Pool(1) as pool:
        return pool.apply(gets_in)

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    for _ in range(2):
        with gpulock.device_lock(0) as lock:
            with lock.nested():
                print(child_gets_in())
            print(child_gets_in())
"""


@pytest.mark.parametrize("method", START_METHODS)
def test_only_children_started_in_the_block_nest(start, tmp_path, method):
    (tmp_path / "children.py").write_text(CHILDREN)
    assert finish(start("children.py", method)).split() == ["True", "False"] * 2
