# SPDX-License-Identifier: MIT
"""Threads and their pools: who takes turns, and who is told of a deadlock."""

import asyncio
import errno
import os
import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from support import parties, until

import gpulock


def test_threads_take_turns():
    inside = []

    def enter(_):
        with gpulock.device_lock(0):
            inside.append(1)
            os.sched_yield()
            company = len(inside)
            inside.pop()
        return company

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(enter, range(200))) == {1}


def refuse_to_wait(*_):
    raise AssertionError("this would wait for ever")


def lock_twice():
    with gpulock.device_lock(0), pytest.raises(gpulock.Error) as caught:
        gpulock.device_lock(0, progress=refuse_to_wait)
    return caught.value.errno


def test_a_thread_cannot_wait_for_itself():
    result = Future()
    threading.Thread(target=lambda: result.set_result(lock_twice())).start()
    assert result.result(120) == errno.EDEADLK
    assert lock_twice() == errno.EDEADLK


def test_a_pools_task_cannot_wait_for_itself():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(gpulock.acquire).result().release()
        with gpulock.device_lock(1):
            assert pool.submit(lock_twice).result() == errno.EDEADLK


def take_indirectly(device):
    return gpulock.device_lock(device)


@pytest.mark.parametrize("take", [gpulock.device_lock, take_indirectly])
@pytest.mark.parametrize("make_pool", [ThreadPoolExecutor, ThreadPool])
def test_a_pools_task_waits_for_the_lock_that_the_last_one_handed_on(make_pool, take):
    with make_pool(1) as pool, ThreadPoolExecutor(1) as caller:
        (first,) = pool.map(take, [0])
        with first:
            second = caller.submit(lambda: next(iter(pool.map(take, [0]))))
            until(lambda: second.done() or parties("waiters"))
        assert second.result().held


def test_to_thread():
    async def job():
        with await asyncio.to_thread(gpulock.acquire) as lock:
            await asyncio.sleep(0)
            return lock.ids[0]

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(3))
        return await asyncio.gather(*(job() for _ in range(20)))

    assert set(asyncio.run(main())) == {"a", "b"}


def test_a_released_lock_keeps_none_of_its_tasks_variables():
    def task():
        tensor = set()
        return gpulock.acquire(), weakref.ref(tensor)

    with ThreadPoolExecutor(1) as pool:
        lock, tensor = pool.submit(task).result()
    lock.release()
    assert tensor() is None
