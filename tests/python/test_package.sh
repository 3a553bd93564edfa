#!/bin/sh
# The Python package: locks, waits and signals, the probe and the status.
# shellcheck source=tests/python/common.sh
. "$TEST_SOURCE/tests/python/common.sh"

run_pytest locks.py threads.py waits.py machine.py
