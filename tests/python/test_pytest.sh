#!/bin/sh
# The pytest plugin, and the examples under the real pytest.
# shellcheck source=tests/python/common.sh
. "$TEST_SOURCE/tests/python/common.sh"

run_pytest plugin.py plugin_names.py plugin_waits.py examples.py readme.py
