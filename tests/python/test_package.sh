#!/bin/sh
# The Python package: locks, threads and tasks, waits and signals, the probe and the status.
# shellcheck source=tests/python/common.sh
. "$TEST_SOURCE/tests/python/common.sh"

run_pytest locks.py threads.py tasks.py rlock.py nesting.py waits.py machine.py
