#!/bin/sh
# The two-call example, and the demonstration.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

install_here
compile "${CC:-cc} -std=c99 -pedantic" minimal examples/minimal.c -lgpulock
export GPULOCK_DEVICES=a
hold -d a
(expect 0 ./minimal) 9>&- &
example=$!
await_waiters 1 $example
let_go
wait $example
said '^device 0 \(a\) is ours$'
expect 1 env CUDA_VISIBLE_DEVICES= ./minimal
said 'CUDA_VISIBLE_DEVICES'

# It must not wait for a real job on the same device.
hold -d a
expect 0 "$TEST_SOURCE/examples/demo.sh"
said '^ *3 .* benchmark'
story=$(sed -En 's/^  [0-9:]{8}  ([a-z]*)[-ab]* ([a-z]*).*/\1 \2/p' out | tr '\n' ,)
case $story in
"train starts,train is,test starts,test "*",test ends,benchmark starts,benchmark ends,") ;;
*) fail "out of turn: $(cat out)" ;;
esac
