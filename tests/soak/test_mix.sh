#!/bin/sh
# Five seconds of the soak: every kind of request at once, with kills, stops and deletions.
exec "$TEST_BUILD/tests/soak/soak" "$TEST_BUILD/gpulock" 1 1000000 50000 5
