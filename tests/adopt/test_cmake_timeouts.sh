#!/bin/sh
# A test's TIMEOUT counts from the grant.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need cmake ctest
install_here
export GPULOCK_DEVICES=a
expect 0 cmake -S "$TEST_SOURCE/tests/adopt/cmake/timeouts" -B build -DCMAKE_PREFIX_PATH="$prefix"

hold -d 0
(expect 8 ctest --test-dir build -j 6 --timeout 1 --output-on-failure) 9>&- &
runner=$!
await_waiters 6 $runner
sleep 3.5 # what is tested is that this time does not count
let_go
wait $runner
for test in healthy keyword:Suite.Healthy property:Suite.Healthy; do
	said ": $test .*Passed"
done
for test in hung keyword:Suite.Hung property:Suite.Hung; do
	said ": $test .*\*Timeout"
done
[ "$(grep -c 'gpulock: acquired' out)" = 3 ] || fail "a test ended before its turn: $(cat out)"
expect 0 gpulock run -w 60 true

expect 8 ctest --test-dir build -R '^hung' --repeat until-pass:2
