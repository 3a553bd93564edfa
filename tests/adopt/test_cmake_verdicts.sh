#!/bin/sh
# No property of a test makes a pass of gpulock's time-out, or of its refusal to run the test.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need cmake ctest
install_here
export GPULOCK_DEVICES=a:8G
expect 0 cmake -S "$TEST_SOURCE/tests/adopt/cmake/verdicts" -B build -DCMAKE_PREFIX_PATH="$prefix"

expect 8 ctest --test-dir build -j 4 --repeat until-fail:2
for kind in regex inverted; do
	said "${kind}_hangs .*Passed"
	for test in hangs too_big misspelt missing; do
		said " - ${kind}_$test \((Subprocess aborted|Timeout)\)"
	done
	said "${kind}_skipped .*Skipped"
	said "${kind}_listed:Suite.Healthy .*Skipped"
done
said ' 8 tests failed out of 16$'
