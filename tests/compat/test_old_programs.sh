#!/bin/sh
# Programs that were built against release 1.1.0 run on this build's library, and the two share a
# directory under the soak.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

[ -e "$OLD_RELEASE" ] || skip "release 1.1.0 is not in this copy's history"
[ -z "${SANITIZE-}" ] || skip "an old program cannot load a library that has sanitizers"

# The version is the one thing that an old program may find changed.
sed '/gpulock_version/d' "$OLD_RELEASE/tests/adopt/exercise.c" >exercise.c
for source in exercise.c "$OLD_RELEASE/examples/minimal.c"; do
	${CC:-cc} -pthread -I"$OLD_RELEASE/include" -o exercise "$source" -L"$OLD_RELEASE/build" -lgpulock
	expect 0 env GPULOCK_DEVICES=a LD_LIBRARY_PATH="$TEST_BUILD" ./exercise
done
said 'device 0 \(a\) is ours'

expect 0 "$TEST_BUILD/tests/soak/soak" "$TEST_BUILD/gpulock" 2 1000000 50000 4 \
	"$OLD_RELEASE/build/libgpulock.so"
said 'two releases'
