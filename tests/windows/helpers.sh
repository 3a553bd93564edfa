#!/bin/sh
# The headers for GoogleTest, C++ and cmocka.
# shellcheck source=tests/windows/common.sh
. "$TEST_SOURCE/tests/windows/common.sh"

expect 0 env GPULOCK_DEVICES=a,b wine fixture.exe
said 'PASSED  . 3 tests'
expect 0 wine fixture.exe
said 'SKIPPED . 2 tests'
expect 1 env GPULOCK_REQUIRE_GPU=1 wine fixture.exe
said 'FAILED  . 3 tests'

# Debian has no cmocka for MinGW to link with, but its header is portable.
"${MINGW}gcc" -std=c99 -Wall -Wextra -Werror -I"$TEST_SOURCE/include" \
	-idirafter /usr/include -c "$TEST_SOURCE/tests/adopt/fixtures.c"
