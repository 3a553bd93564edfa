# SPDX-License-Identifier: MIT
"""acquire_async()."""

import asyncio
import errno
import gc
import os
import resource
import signal
import threading

import pytest
from support import finish, is_free, parties, until

import gpulock


async def enter(**terms):
    async with gpulock.acquire_async(**terms) as lock:
        return lock


async def queued(**terms):
    """A task that has come to wait."""
    waiting = asyncio.Event()
    task = asyncio.create_task(enter(progress=lambda *_: waiting.set(), **terms))
    await asyncio.wait_for(waiting.wait(), 120)
    return task


@pytest.mark.parametrize("limit", [200, 1024])
def test_each_of_too_many_tasks_is_served_or_told_the_limit(limit):
    async def main():
        with gpulock.device_lock(0):
            heard = [asyncio.Event() for _ in range(300)]
            tasks = []
            for event in heard:
                task = asyncio.create_task(enter(devices=0, progress=lambda *_, e=event: e.set()))
                task.add_done_callback(lambda _, e=event: e.set())
                tasks.append(task)
            await asyncio.wait_for(asyncio.gather(*(event.wait() for event in heard)), 120)
        return await asyncio.gather(*tasks, return_exceptions=True)

    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, before[1]))
    try:
        results = asyncio.run(main())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    errors = [result for result in results if not isinstance(result, gpulock.Lock)]
    assert errors
    for error in errors:
        assert isinstance(error, gpulock.Error)
        assert error.errno == errno.EMFILE
        assert "ulimit -n" in str(error)
    assert is_free(0)


def test_more_tasks_than_a_pool_has_threads_queue_in_order():
    order = []

    async def main():
        with gpulock.device_lock(0):
            tasks = [await queued(devices=0, label=str(i)) for i in range(40)]
            order.extend(waiter["label"] for waiter in parties("waiters"))
        return await asyncio.gather(*tasks)

    assert {(lock.ids, lock.held) for lock in asyncio.run(main())} == {(("a",), False)}
    assert order == [str(i) for i in range(40)]


def test_tasks_take_turns():
    inside = set()

    async def job():
        async with gpulock.acquire_async() as lock:
            assert lock.ids not in inside
            inside.add(lock.ids)
            await asyncio.sleep(0)
            inside.remove(lock.ids)

    async def main():
        await asyncio.gather(*(job() for _ in range(20)))

    asyncio.run(main())
    assert not parties("holders")


def test_a_cancelled_task_has_left_the_queue(holder):
    async def main():
        task = await queued(count=2)
        task.cancel()
        await asyncio.sleep(0)
        assert task.cancelled()
        assert not parties("waiters")
        assert is_free(1)

    holder("-d0")
    asyncio.run(main())


def test_a_task_cancelled_after_the_grant_but_before_it_runs_holds_nothing():
    async def main():
        with gpulock.device_lock(0):
            task = await queued(devices=0)
        until(gpulock.held)
        task.cancel()
        await asyncio.sleep(0)
        assert task.cancelled()
        assert is_free(0)

    asyncio.run(main())


def test_cancelling_at_any_moment_leaves_nothing_behind():
    async def hold():
        async with gpulock.acquire_async(devices=0):
            await asyncio.Event().wait()

    async def main():
        before = threading.active_count(), len(os.listdir("/proc/self/fd"))
        for steps in range(100):
            task = asyncio.create_task(hold())
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert is_free(0)
        assert (threading.active_count(), len(os.listdir("/proc/self/fd"))) == before

    gc.collect()
    asyncio.run(main())


@pytest.mark.parametrize(
    ("terms", "kind"),
    [
        ({"timeout": 0}, gpulock.BusyError),
        ({"timeout": "10ms"}, gpulock.TimedOutError),
        ({"fraction": 2}, gpulock.RequestError),
        ({"fracton": 0.5}, TypeError),
        ({"progress": lambda *_: 1 / 0}, ZeroDivisionError),
    ],
)
def test_errors_reach_the_task(terms, kind):
    with gpulock.device_lock(0), pytest.raises(kind):
        asyncio.run(enter(devices=0, **terms))
    assert not parties("waiters")
    assert is_free(0)


WAITER = """
import asyncio, gpulock, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
async def main():
    async with gpulock.acquire_async(devices=0):
        print("entered")
run = asyncio.run if sys.argv[1] == "run" else asyncio.new_event_loop().run_until_complete
run(main())
"""


@pytest.mark.parametrize("how", ["run", "run_until_complete"])
def test_ctrl_c_ends_the_program(start, how):
    with gpulock.device_lock(0):
        child = start("-c", WAITER, how)
        until(lambda: parties("waiters"))
        child.send_signal(signal.SIGINT)
        assert "entered" not in finish(child, -signal.SIGINT).splitlines()


ABANDONED = """
import asyncio, gpulock, threading
async def main():
    async with gpulock.acquire_async(devices=0, progress=lambda *_: loop.stop()):
        pass
loop = asyncio.new_event_loop()
task = loop.create_task(main())
with gpulock.device_lock(0):
    loop.run_forever()
    loop.close()
    waiter = threading.enumerate()[-1]
waiter.join()
assert not gpulock.held()
"""


def test_a_closed_loop_keeps_no_lock(start):
    finish(start("-c", ABANDONED))
