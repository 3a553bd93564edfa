# SPDX-License-Identifier: MIT
import multiprocessing
import time

import gpulock

START_METHODS = ("fork", "spawn", "forkserver")

# The start of a script or notebook that runs beside the driver doubles.
CUDA = """
import contextlib, ctypes, gpulock, os, subprocess, sys, uuid

def cuda_ids():
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    assert not driver.cuInit(0) and not driver.cuDeviceGetCount(ctypes.byref(count))
    ids = [ctypes.create_string_buffer(16) for _ in range(count.value)]
    assert not any(driver.cuDeviceGetUuid_v2(id, ordinal) for ordinal, id in enumerate(ids))
    return tuple(f"GPU-{uuid.UUID(bytes=id.raw)}" for id in ids)

def refusal(function, **terms):
    try:
        function(**terms)
    except gpulock.Error as error:
        return str(error)
    raise AssertionError("it was not refused")

@contextlib.contextmanager
def hold(device):
    command = ["gpulock", "run", "-d", device, "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline()
        yield
"""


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
