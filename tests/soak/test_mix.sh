#!/bin/sh
# A few seconds of the soak: every kind of request at once, with kills, stops and deletions.
set -- "$TEST_BUILD/tests/soak/soak" "$TEST_BUILD/gpulock" 1 1000000 50000
"$@" 3 && "$@" 2 apart "$TEST_BUILD/tests/doubles"
