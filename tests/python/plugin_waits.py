# SPDX-License-Identifier: MIT
"""A test that has to wait: under pytest-timeout, in the reports, and behind its own ancestor."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import finish, is_free, parties, until

import gpulock

PYTEST = ("-m", "pytest", "test_it.py")


def write(tests):
    Path("test_it.py").write_text("import gpulock, pytest, threading\n" + tests)


def await_report(child):
    assert any("gpulock: waiting" in line for line in child.stdout)


def outwait(child, seconds):
    """Keeps a queued test waiting for that long. The caller holds every device."""
    await_report(child)
    with pytest.raises(gpulock.TimedOutError):
        gpulock.acquire(timeout=seconds)
    assert parties("waiters")


# Stands between pytest-timeout's hooks and its timers, and says when they run.
SPY = """
import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_timeout_set_timer(settings):
    print("timer", settings.timeout, file=open("timer", "a"), flush=True)

@pytest.hookimpl(tryfirst=True)
def pytest_timeout_cancel_timer():
    print("stopped", file=open("timer", "a"), flush=True)
"""


@pytest.fixture
def timed(start):
    pytest.importorskip("pytest_timeout", reason="pytest-timeout is not installed")
    return lambda *options: start(*PYTEST, "-ppytest_timeout", *options)


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_the_timer_stops_in_the_queue_and_goes_on_with_what_was_left(timed, method):
    Path("conftest.py").write_text(SPY)
    write("""
@pytest.fixture(scope="module")
def slow():
    threading.Event().wait(0.1)

def test_it(slow, gpu): pass
""")
    with gpulock.acquire(count=2):
        child = timed("--timeout=1000", f"--timeout-method={method}")
        await_report(child)
        assert Path("timer").read_text().split() == ["timer", "1000.0", "stopped"]
    finish(child)
    *_, started, left, stopped = Path("timer").read_text().split()
    assert (started, stopped) == ("timer", "stopped")
    assert 800 < float(left) <= 999.9


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_hung_test_times_out_but_only_after_its_wait(timed, method):
    write("""
def test_it(gpu):
    open("ran", "w").close()
    threading.Event().wait()
""")
    with gpulock.acquire(count=2):
        child = timed("--timeout=2", f"--timeout-method={method}")
        outwait(child, 2)
    assert "Timeout" in finish(child, 1)
    assert Path("ran").exists()
    assert is_free(0)


def test_pytests_own_watchdog_stops_in_the_queue_and_then_goes_on(start):
    write("""
def test_hangs(gpu):
    open("ran", "w").close()
    threading.Event().wait()
""")
    with gpulock.acquire(count=2):
        child = start(*PYTEST, "-ofaulthandler_timeout=3", "-ofaulthandler_exit_on_timeout=true")
        outwait(child, 3)
    assert any("in test_hangs" in line for line in child.stdout)
    assert Path("ran").exists()
    if pytest.version_tuple >= (9,):
        finish(child, 1)


def test_a_wait_does_not_use_up_the_session(timed):
    if not hasattr(pytest.importorskip("pytest_timeout"), "SESSION_EXPIRE_KEY"):
        pytest.skip("pytest-timeout is too old to have --session-timeout")
    write("""
def test_first(gpu): pass
def test_outlasts_the_session(): threading.Event().wait(4)
def test_is_left_out(): pass
""")
    with gpulock.acquire(count=2):
        child = timed("--session-timeout=4")
        outwait(child, 4)
    output = finish(child, 1)
    assert "session-timeout" in output
    assert " 2 passed" in output


@pytest.mark.parametrize("off", ["faulthandler", "terminal", "capture", "logging"])
def test_a_wait_needs_none_of_pytests_optional_plugins(start, off, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", f"-p no:cacheprovider -p no:{off}")
    monkeypatch.setenv("PYTEST_PLUGINS", "gpulock.pytest_plugin")
    write("def test_it(gpu): pass")
    with gpulock.acquire(count=2):
        child = start(*PYTEST)
        until(lambda: parties("waiters"))
    finish(child)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_the_summary_has_the_waits_and_junit_the_devices(start, workers):
    write("""
@pytest.mark.gpulock(2)
def test_pair(): pass
def test_plain(): pass
""")
    with gpulock.device_lock(1):
        child = start(*PYTEST, workers, "--junitxml=junit.xml")
        until(lambda: parties("waiters"))
        with pytest.raises(gpulock.TimedOutError):
            gpulock.device_lock(1, timeout=0.5)
    summary = re.search(r"^gpulock: 1 test waited (.*)s for GPUs$", finish(child), re.MULTILINE)
    cases = {
        case.get("name"): {each.get("name"): each.get("value") for each in case.iter("property")}
        for case in ElementTree.parse("junit.xml").iter("testcase")
    }
    waited = float(cases["test_pair"].pop("gpulock_waited_seconds"))
    assert waited >= 0.5
    assert summary[1] == f"{waited:.1f}"
    assert cases == {"test_pair": {"gpulock_ids": "a,b"}, "test_plain": {}}


def test_no_wait_no_summary(start):
    write("def test_it(gpu): pass")
    assert "waited" not in finish(start(*PYTEST))


def test_behind_its_own_ancestor_a_test_fails_with_the_line_for_tox(start):
    write("def test_it(gpu): pass")
    output = finish(start(*PYTEST, wrapper=("gpulock", "run", "env", "-u", "GPULOCK_TOKEN")), 1)
    assert "would wait for ever" in output
    assert "pass_env = GPULOCK_*" in output
