# SPDX-License-Identifier: MIT
"""Signals, threads and progress during a wait."""

import gc
import os
import signal
import threading
from pathlib import Path

import pytest
from support import finish, is_free, parties, until

import gpulock
from gpulock._library import lib

# Says "waiting" at each report, and "signal" for SIGUSR1.
WAITER = """
import gpulock, os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"signal\\n"))
with gpulock.device_lock(0, progress=lambda *_: os.write(1, b"waiting\\n")):
    with open("order", "a") as order:
        print(os.getpid(), file=order)
"""

# Says why the library returned.
INTERRUPTED = """
import gpulock, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    gpulock.device_lock(0)
except KeyboardInterrupt:
    print(gpulock._library.message())
"""


def expect(child, line):
    assert line in iter(child.stdout.readline, "")


@pytest.fixture
def waiter(start):
    def waiter():
        child = start("-c", WAITER)
        expect(child, "waiting\n")
        # Asleep in the library, where a signal is hardest to hand to Python.
        until(lambda: ") S " in Path(f"/proc/{child.pid}/stat").read_text())
        return child

    return waiter


@pytest.fixture
def handle():
    """Installs a handler for the length of a case."""
    before = {}
    yield lambda number, handler: before.setdefault(number, signal.signal(number, handler))
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 3)])
def test_a_handler_that_raises_ends_the_wait(waiter, number, status):
    with gpulock.device_lock(0):
        child = waiter()
        child.send_signal(number)
        assert "Exception ignored" not in finish(child, status)
    assert not os.path.exists("order")


def test_a_harmless_signal_keeps_the_place_in_the_queue(waiter, tmp_path):
    with gpulock.device_lock(0):
        first, second = waiter(), waiter()
        for _ in range(3):
            first.send_signal(signal.SIGUSR1)
            expect(first, "signal\n")
            expect(first, "waiting\n")
    finish(first)
    finish(second)
    assert (tmp_path / "order").read_text().split() == [str(first.pid), str(second.pid)]


def test_other_threads_run_and_can_interrupt(holder, handle):
    def interrupt():
        until(lambda: parties("waiters"))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handle(signal.SIGINT, signal.default_int_handler)
    holder("-d1")
    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        gpulock.acquire(count=2)
    thread.join()
    assert not parties("waiters")
    assert is_free(0)


def test_ctrl_c_ends_a_wait_for_the_driver(doubles, start, tmp_path):
    doubles("gpu; hang nvmlInit")
    log = tmp_path / "log"
    log.touch()
    child = start("-c", INTERRUPTED)
    until(lambda: "nvmlInit" in log.read_text())
    child.send_signal(signal.SIGINT)
    assert "cancelled" in finish(child)


def test_a_wakeup_that_is_not_ours_ends_no_wait(holder, handle):
    def progress(*_):
        if not other.stdin.closed:
            if not (pid := os.fork()):
                signal.signal(signal.SIGINT, lambda *_: None)
                signal.raise_signal(signal.SIGINT)
                os._exit(0)
            os.waitpid(pid, 0)
            other.stdin.close()

    handle(signal.SIGINT, signal.default_int_handler)
    other = holder("-d0")
    assert gpulock.device_lock(0, progress=progress).held
    assert signal.set_wakeup_fd(-1) == -1


def test_an_interrupt_as_the_lock_is_won_leaves_nothing_held(monkeypatch):
    def win_then_interrupt(*arguments, real=lib.gpulock_acquire):
        assert real(*arguments) == 0
        raise KeyboardInterrupt

    monkeypatch.setattr(lib, "gpulock_acquire", win_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        gpulock.device_lock(0)
    assert not parties("holders")
    assert not gpulock.held()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_at_any_moment_is_raised_and_loses_no_lock(holder, handle):
    armed = []

    def interrupt_once(*_):
        signal.setitimer(signal.ITIMER_REAL, 0)
        if armed:
            raise armed.pop()

    def take_turns_until_interrupted(microseconds):
        armed.append(KeyboardInterrupt)
        # It repeats, because a signal just before the library sleeps waits for its next tick.
        signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6, 0.01)
        gpulock.device_lock(0).release()
        # With a limit, so that a swallowed interrupt is a failure and not a hang.
        gpulock.device_lock(1, timeout=30)

    handle(signal.SIGALRM, interrupt_once)
    holder("-d1")
    gc.collect()  # or a finalizer of what earlier cases left could swallow an interrupt
    for microseconds in range(1, 1500, 5):
        with pytest.raises(KeyboardInterrupt):
            take_turns_until_interrupted(microseconds)
        for lock in gpulock.held():
            lock.release()
        assert is_free(0)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_moment_leaves_no_closed_wakeup_descriptor(holder, handle):
    def wait_until_interrupted(microseconds):
        signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
        gpulock.device_lock(0).release()
        gpulock.device_lock(1, timeout=30)

    handle(signal.SIGALRM, signal.default_int_handler)
    holder("-d1")
    gc.collect()
    for microseconds in range(1, 1500, 5):
        with pytest.raises(KeyboardInterrupt):
            wait_until_interrupted(microseconds)
        wakeup = signal.set_wakeup_fd(-1)
        assert wakeup == -1 or os.path.exists(f"/proc/self/fd/{wakeup}")
        for lock in gpulock.held():
            lock.release()
        assert is_free(0)


def test_progress_explains_the_wait_and_may_end_it(holder, waiter):
    def progress(*report):
        raise LookupError(*report)

    holder("-d0", "--label", "hog")
    waiter()
    with pytest.raises(LookupError) as caught:
        gpulock.device_lock(0, progress=progress)
    waited, ahead, text = caught.value.args
    assert (type(waited), ahead) == (float, 1)
    assert "hog" in text


def test_a_long_wait_is_logged(start):
    with gpulock.device_lock(0, label="hog"):
        child = start("-c", "import gpulock; gpulock.device_lock(0)")
        line = child.stdout.readline()
    assert line.startswith("gpulock: waiting: ")
    assert "hog" in line
    finish(child)
