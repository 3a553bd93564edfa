# SPDX-License-Identifier: MIT
"""Projects with a `gpu` marker or fixture of their own."""

from pathlib import Path

import pytest
from support import finish

MARKER_NOTE = "gpulock: this project has its own `gpu` marker"
FIXTURE_NOTE = "gpulock: this project has its own `gpu` fixture"

INI = "[pytest]\nmarkers =\n  slow: no GPU\n  {}\n"
HOOK = "def pytest_configure(config): config.addinivalue_line('markers', 'gpu(kind): ours')"
FIXTURE = "import pytest\n@pytest.fixture\ndef {}(): return 'theirs'"

# More devices than there are: a test that was taken for ours would be skipped.
THEIRS = "@pytest.mark.gpu(3)\ndef test_theirs(): assert not ids()\n"
OURS = "@pytest.mark.gpulock(2)\ndef test_ours(): assert ids() == ['a', 'b']\n"
PRELUDE = """
import gpulock, pytest
def ids(): return [device for lock in gpulock.held() for device in lock.ids]
"""


@pytest.fixture
def project(start):
    """Runs the tests among other files. All must pass."""

    def project(files, *tests, options=()):
        for name, text in {**files, "deep/er/test_it.py": PRELUDE + "".join(tests)}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        output = finish(start("-m", "pytest", "--strict-markers", *options))
        assert f" {len(tests)} passed in " in output
        return output

    return project


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"pytest.ini": INI.format("gpu: needs a GPU")}, []),
        ({"pytest.ini": INI.format("gpu")}, ["-n1"]),
        ({"conftest.py": HOOK}, []),
        ({"deep/er/conftest.py": HOOK}, []),
    ],
)
def test_their_marker(project, files, options):
    assert project(files, THEIRS, OURS, options=options).count(MARKER_NOTE) == 1


@pytest.mark.parametrize(
    ("file", "options"),
    [("conftest.py", []), ("deep/er/conftest.py", []), ("early.py", ["-pearly"])],
)
def test_their_fixture(project, file, options):
    uses_it = "@pytest.mark.gpu\ndef test_it(gpu): assert (gpu, ids()) == ('theirs', [])\n"
    output = project({file: FIXTURE.format("gpu")}, uses_it, THEIRS, OURS, options=options)
    assert FIXTURE_NOTE in output


def test_their_gpu_lock_is_not_skipped_for_want_of_a_gpu(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    uses_it = "def test_it(gpu_lock): assert gpu_lock == 'theirs'\n"
    project({"conftest.py": FIXTURE.format("gpu_lock")}, uses_it)


def test_our_fixtures_still_lock_and_read_a_marker_that_fits(project):
    project(
        {"pytest.ini": INI.format("gpu: needs a GPU")},
        "@pytest.mark.gpu(2)\ndef test_fits(gpus): assert ids() == ['a', 'b']\n",
        "@pytest.mark.gpu('A100')\ndef test_foreign(gpu): assert ids() == ['a']\n",
    )


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": INI.format("gpu: takes turns through gpulock")},
        {"pytest.ini": INI.format("gpu_heavy: slow")},
        {"conftest.py": "import pytest\n@pytest.fixture\ndef gpu(gpu): return f'cuda:{gpu}'"},
        {"conftest.py": "import pytest\n@pytest.fixture\ndef gpu(gpus): return gpus[-1]"},
        {"elsewhere/conftest.py": FIXTURE.format("gpu")},
    ],
)
def test_the_marker_stays_ours(project, files):
    assert "its own" not in project(files, OURS.replace("gpulock", "gpu"))
