# SPDX-License-Identifier: MIT
import multiprocessing
import time

import gpulock

START_METHODS = ("fork", "spawn", "forkserver")


def is_free(device):
    try:
        gpulock.device_lock(device, timeout=0).release()
    except gpulock.BusyError:
        return False
    return True


def parties(role, status=None):
    """The "holders" or "waiters" of every device."""
    return [party for device in (status or gpulock.status())["devices"] for party in device[role]]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def finish(child, status=0):
    """The rest of a child's output, once it has exited with `status`."""
    output, _ = child.communicate(timeout=120)
    assert child.returncode == status, output
    return output


def in_a_fork(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    assert child.exitcode == 0
