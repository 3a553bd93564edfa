# SPDX-License-Identifier: MIT
"""The children of a process that has called use()."""

import os
from pathlib import Path

import pytest
from support import START_METHODS, finish, in_a_fork, is_free

import gpulock

# Workers that must all run at once, and that run the first line again.
WORKERS = """
import gpulock, multiprocessing, os, sys

lock = gpulock.use(devices=int(sys.argv[2]), timeout=0)

def work(barrier):
    with gpulock.use(devices=int(sys.argv[2]), timeout=0) as mine:
        assert (mine.ids, mine.ordinals) == (lock.ids, (0,))
        assert os.environ["GPULOCK_IDS"] == lock.ids[0]
        barrier.wait(60)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    barrier = context.Barrier(2)
    workers = [context.Process(target=work, args=[barrier]) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print([worker.exitcode for worker in workers], lock.held)
"""


@pytest.mark.parametrize("method", START_METHODS)
def test_workers_share_their_parents_lock(start, method):
    Path("train.py").write_text(WORKERS)
    assert finish(start("train.py", method, "1")) == "[0, 0] True\n"


def test_workers_do_so_inside_gpulock_run(start):
    Path("train.py").write_text(WORKERS)
    child = start("train.py", "spawn", "1", wrapper=["gpulock", "run", "-g", "2", "--"])
    assert finish(child) == "[0, 0] True\n"


def test_workers_do_so_without_a_gpu(start, monkeypatch):
    monkeypatch.delenv("GPULOCK_DEVICES")
    Path("train.py").write_text(WORKERS)
    assert finish(start("train.py", "spawn", "0")) == "[0, 0] True\n"


# As Lightning starts its other ranks. The last rank asks after its parent has let go.
RANKS = """
import gpulock, os, subprocess, sys

if sys.argv[1:]:
    input()
    print(gpulock.use(count=2, timeout=0).held)
else:
    with gpulock.use(count=2):
        command = [sys.executable, os.path.abspath(sys.argv[0]), "rank"]
        early, late = (subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(2))
        early.communicate(b"\\n")
    late.communicate(b"\\n")
"""


def test_a_script_that_starts_itself_shares_only_a_live_lock(start):
    Path("train.py").write_text(RANKS)
    assert finish(start("train.py")).split() == ["False", "True"]


def test_other_programs_take_turns_within_the_lock(start):
    take = "import gpulock; print(*gpulock.use(timeout=0).ids, flush=True); input()"
    lock = gpulock.use()
    assert start("-c", take).stdout.readline().split() == list(lock.ids)
    assert "BusyError" in finish(start("-c", take), 1)


def test_a_fork_does_not_end_the_lock():
    def child():
        lock.release()
        assert os.environ["GPULOCK_IDS"] == "b"
        assert gpulock.use(fraction=0.5, timeout=0).ids == ("b",)

    outside = dict(os.environ)
    lock = gpulock.use(devices=1)
    in_a_fork(child)

    def outsider():
        os.environ.clear()
        os.environ.update(outside)
        assert not is_free(1)

    in_a_fork(outsider)


# A fork server starts before the lock, and outlives it.
SERVER = """
import gpulock, multiprocessing, os

def mask():
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(os.getenv, ["CUDA_VISIBLE_DEVICES"])

print(mask())
with gpulock.use(devices=1):
    print(mask())
print(mask())
"""


def test_a_fork_servers_children_get_the_masks(start):
    assert finish(start("-c", SERVER)).split() == ["None", "1", "None"]


AFTER_RELEASE = """
import gpulock, multiprocessing, os

lock = gpulock.use(devices=1)
if __name__ == "__main__":
    lock.release()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(os.getenv, ["CUDA_VISIBLE_DEVICES"]))
"""


def test_a_worker_that_locks_for_itself_keeps_its_masks(start):
    Path("train.py").write_text(AFTER_RELEASE)
    assert finish(start("train.py")) == "1\n"
