#!/bin/sh
# The suites that are Windows programs.
# shellcheck source=tests/windows/common.sh
. "$TEST_SOURCE/tests/windows/common.sh"

for program in locks jobs contention; do
	wine "$TEST_BUILD/tests/$program.exe"
done
