#!/bin/sh
# The arguments of gpulock_add_test() and gpulock_discover_tests(), and what they refuse.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need cmake ctest
install_here
export GPULOCK_DEVICES=a:8G,b:8G
configure() {
	cmake -S "$TEST_SOURCE/tests/adopt/cmake" -DCMAKE_PREFIX_PATH="$prefix" "$@"
}

check_results() {
	expect 8 ctest --verbose "$@"
	said ': <a b><><c;d><]]><\$\{e}>$'
	said ': TIMEOUT 60 TIMEOUT x$'
	said ': TIMEOUT 1 y TIMEOUT$'
	said ': a,b$'
	said '"label": "share",[^}]* "fraction": 0.25'
	said ': /$'
	said 'too_many .*Skipped'
	said 'too_big .*Subprocess aborted'
	said 'too_small .*Subprocess aborted'
	said 'failing .*Failed'
	said 'later .*Passed'
	said 'ran --extra --gtest_filter=Plain.Passes on a,b here$'
	said 'gpu:Plain.Skips .*Skipped'
	said 'gpu:Plain.DISABLED_Off .*Disabled'
	said 'gpu:Typed/0.Works .*Passed'
	said 'gpu:Some/Values.Work/0 .*Passed'
	said ' 3 tests failed out of 15$'
}

expect 0 configure -B single
check_results --test-dir single
if command -v ninja >/dev/null; then
	expect 0 configure -B multi -G 'Ninja Multi-Config'
	check_results --test-dir multi -C debug
fi

refused() {
	expect 1 configure -B single -DCALL="$1"
	said "$2"
}
refused 'gpulock_add_test(NAME x)' 'COMMAND are required'
refused 'gpulock_add_test(NAME x COMMAND y GPUS)' 'GPUS needs a value'
refused 'gpulock_add_test(NAME x GPU 2 COMMAND y)' 'unknown arguments: GPU'
refused 'gpulock_add_test(NAME x COMMAND y TIMEOUT 5m)' 'TIMEOUT 5m is not a number'
refused 'gpulock_discover_tests(x FRACTION 1 MEMORY 1G)' 'not both'
refused 'find_package(gpulock 2 REQUIRED)' 'compatible'

# Another framework's program ignores the option, and runs its tests.
expect 0 configure -B other -DCALL="add_executable(other IMPORTED)
	set_property(TARGET other PROPERTY IMPORTED_LOCATION /bin/echo)
	gpulock_discover_tests(other)"
! ctest --test-dir other -R pair >out 2>&1 || fail "a program with no tests was no error"
said 'other listed no tests'
expect 0 env GTEST_FILTER=none ctest --test-dir other -R pair
