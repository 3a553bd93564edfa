# SPDX-License-Identifier: MIT
"""The marker and the fixtures, in a pytest of their own."""

from pathlib import Path

from support import finish

import gpulock

PYTEST = ("-m", "pytest", "--noconftest", str(Path(__file__).with_name("plugin_cases.py")))


def test_what_a_test_gets(start):
    assert "11 passed, 7 deselected, 1 xfailed" in finish(start(*PYTEST, "-k", "not refused"))


def test_what_is_refused(start):
    output = finish(start(*PYTEST, "-rsE", "-k", "refused"), 1)
    assert "1 skipped" in output
    assert "6 errors" in output
    assert "plugin_cases.py:" in next(line for line in output.splitlines() if "needs 3" in line)
    for text in ("the marker is gpu(", "'two' is not a number", "not a fraction", "more memory"):
        assert text in output


def test_a_marked_test_waits_for_device_0_and_says_so(start):
    with gpulock.device_lock(0, label="hog"):
        child = start(*PYTEST, "-k", "marker_alone")
        assert any("waiting" in line and "hog" in line for line in child.stdout)
    assert "1 passed" in finish(child)


def test_a_sick_card_is_an_error_and_no_card_a_skip(start, doubles):
    doubles("gpu error=999")
    assert "does not answer its driver" in finish(start(*PYTEST, "-k", "marker_alone"), 1)
    doubles("")
    assert "1 skipped" in finish(start(*PYTEST, "-k", "marker_alone"))
