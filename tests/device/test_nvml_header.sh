#!/bin/sh
# shellcheck source=tests/device/toolkit.sh
. "$TEST_SOURCE/tests/device/toolkit.sh"

check_declarations nvml.h CHECK_NVML
