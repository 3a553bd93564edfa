#!/bin/sh
# Installs the package from an sdist, a wheel and a git URL, and uses each outside the checkout.
# shellcheck source=tests/python/common.sh
. "$TEST_SOURCE/tests/python/common.sh"
# shellcheck source=tests/adopt/try_lazy.sh
. "$TEST_SOURCE/tests/adopt/try_lazy.sh"

need git
find_python 'import venv, ensurepip' || skip "no Python 3.9 with venv (python3-venv)"
"$python" -m venv venv
pip() {
	venv/bin/pip --quiet --disable-pip-version-check --no-cache-dir "$@"
}
pip download --retries 1 --dest index hatchling build pytest ||
	skip "pip cannot fetch hatchling, build and pytest"
pip download --retries 1 --dest index pytest==6.2.5
export PIP_NO_INDEX=1 PIP_FIND_LINKS="$scratch/index"
pip install build pytest

# A copy has what is not yet committed too, and can be taken away.
mkdir checkout
tar -C "$TEST_SOURCE" -c Makefile LICENSE include lib tools bindings/python | tar -C checkout -x
git -C checkout init -q
git -C checkout add .
git -C checkout -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm copy

# Three builds, of which only the packing is in question.
export CFLAGS=-O0
unset CC LD_LIBRARY_PATH PYTHONPATH
export GPULOCK_DEVICES=a
cat >test_installed.py <<'END'
import importlib.metadata, os, pathlib, subprocess, sys
import gpulock

def test_installed(gpu):
    package, programs = pathlib.Path(gpulock.__file__).parent, pathlib.Path(sys.prefix, "bin")
    assert f"{package}/libgpulock.so.1" in pathlib.Path("/proc/self/maps").read_text()
    assert (package / "py.typed").exists()
    assert importlib.metadata.version("gpulock") == gpulock.__version__
    assert any(file.name == "LICENSE" for file in importlib.metadata.files("gpulock"))
    run = [programs / "gpulock", "run", "-nd", str(gpu), "sh", "-c"]
    assert subprocess.run([*run, "exit 7"]).returncode == 7
    assert subprocess.run([*run, "kill $$"]).returncode == -15
    if os.path.exists(os.environ["TEST_BUILD"] + "/gpulock-top"):
        subprocess.run([programs / "gpulock", "top", "--help"], check=True)
END

use_and_remove() {
	venv/bin/pytest -q test_installed.py
	try_lazy "$scratch/venv/bin/gpulock"
	pip uninstall -y gpulock
	[ -z "$(find venv/bin -name '*gpulock*')" ]
}

venv/bin/python -m build --sdist --wheel --outdir dist checkout/bindings/python
[ -z "$(git -C checkout status --porcelain)" ]
pip install "git+file://$scratch/checkout#subdirectory=bindings/python"
rm -rf checkout
use_and_remove

pip install dist/gpulock-*-py3-none-linux_*.whl
use_and_remove

pip install dist/gpulock-*.tar.gz
use_and_remove

# The plugin loads into any pytest that is installed beside it, such as Ubuntu 22.04's.
pip install dist/gpulock-*-py3-none-linux_*.whl pytest==6.2.5
cat >test_old_pytest.py <<'END'
import gpulock, pytest

def test_unrelated():
    assert not gpulock.held()

@pytest.mark.gpu
def test_marked():
    assert gpulock.held()

@pytest.mark.gpulock(2)
def test_too_many():
    assert False
END
expect 0 venv/bin/pytest -q test_old_pytest.py test_installed.py
said '3 passed, 1 skipped'
