#!/bin/sh
# The CMake and GoogleTest examples, three ways, from an installation that was moved.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"
# shellcheck source=tests/adopt/three_ways.sh
. "$TEST_SOURCE/tests/adopt/three_ways.sh"

need cmake ctest "${CXX:=c++}" pkg-config
pkg-config --exists gtest_main || skip "GoogleTest is not installed"
[ -z "${SANITIZE-}" ] || skip "CMake builds the example without sanitizers"
need_toolkit
run_make install DESTDIR="$scratch/moved here" PREFIX=/nonexistent >/dev/null
PATH="$scratch/moved here/nonexistent/bin:$PATH"
expect 0 cmake -S "$TEST_SOURCE/examples/cmake" -B example -DCUDAToolkit_ROOT="$toolkit" \
	-DCMAKE_PREFIX_PATH="$scratch/moved here/nonexistent"
expect 0 cmake --build example
run_ctest() {
	ctest --test-dir example -j 4 --output-on-failure
}

# count NUMBER PATTERN
count() {
	[ "$(grep -Ec "$2" out)" = "$1" ] || fail "not $1 of '$2' in: $(cat out)"
}

# With no driver, programs linked with -lcuda cannot load, even to list their tests.
if ldd example/fill | grep -q 'libcuda.so.1 => not found'; then
	expect 0 run_ctest
	count 3 '\*Skipped'
	export GPULOCK_REQUIRE_GPU=1
	expect 8 run_ctest
	count 3 'aborted\*'
	unset GPULOCK_REQUIRE_GPU
fi

take_turns 4 4 run_ctest
count 4 'Passed'
take_turns 4 8 four_at_once example/test_memory

use_stub
expect 0 run_ctest
count 4 '\*Skipped'
expect 0 example/test_memory
said 'SKIPPED . 2 tests'
said 'PASSED  . 0 tests'
export GPULOCK_REQUIRE_GPU=1
expect 8 run_ctest
count 4 'aborted\*'
expect 1 example/test_memory
said 'FAILED  . 2 tests'
