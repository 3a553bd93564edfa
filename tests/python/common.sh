# shellcheck shell=sh
# For the Python suites.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

# find_python CODE: sets $python to the first interpreter, 3.9 or later, that can run CODE.
find_python() {
	for python in ${PYTHON:-python3 /usr/bin/python3}; do
		"$python" -c "import sys; assert sys.version_info >= (3, 9); $1" 2>/dev/null && return
	done
	return 1
}

# run_pytest FILE...: runs cases of this folder on the package's source and the library just built.
run_pytest() {
	case ${CC:-} in *musl*) skip "Python cannot load a library built for another libc" ;; esac
	! grep -q '__[at]san_init' "$TEST_BUILD/libgpulock.so.1" ||
		skip "Python cannot load a library built with a sanitizer"
	find_python 'import pytest, xdist; pytest.version_tuple' ||
		skip "no Python 3.9 with pytest 7 and pytest-xdist (python3-pytest, python3-pytest-xdist)"
	cd "$TEST_SOURCE/tests/python" || return
	status=0
	PATH=$TEST_BUILD:$PATH LD_LIBRARY_PATH=$TEST_BUILD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
		PYTHONPATH=$TEST_SOURCE/bindings/python/src PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		PYTEST_PLUGINS=xdist.plugin,gpulock.pytest_plugin \
		"$python" -m pytest -q -rs --basetemp="$scratch/pytest" "$@" >"$scratch/log" || status=$?
	sed 's/^SKIPPED [^ ]* [^ ]* /skip: /' "$scratch/log"
	return "$status"
}

unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX="$scratch/pycache" PYTEST_ADDOPTS='-p no:cacheprovider --color=no'
