#!/bin/sh
# gpulock.use(): in this process, in scripts beside the driver doubles, and in a Jupyter kernel.
# shellcheck source=tests/python/common.sh
. "$TEST_SOURCE/tests/python/common.sh"

run_pytest use.py use_started.py use_children.py use_kernel.py
