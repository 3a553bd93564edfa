#!/bin/sh
# What gpulock assumes of the real libcuda, and no document promises.
# shellcheck source=tests/driver/common.sh
. "$TEST_SOURCE/tests/driver/common.sh"

expect 0 ./cards
said '^sees GPU-01010101 GPU-02020202 GPU-03030303$'
expect 0 gpulock run -d 2,1 ./cards
said '^sees GPU-03030303 GPU-02020202$'

# The hook runs, and may block, before a node is opened or the mask is read.
compile "${CC:-cc}" hook.so tests/driver/hook.c -shared -fPIC
export CUDA_INJECTION64_PATH="$scratch/hook.so" CUDA_VISIBLE_DEVICES=0
: >log
mkfifo input output
./cards <input >output &
exec 9>input 8<output
read -r line <&8
[ "$line" = hooked ] || fail "the hook did not run: $line"
[ ! -s log ] || fail "before the hook returned: $(cat log)"

# The mask that it sets is the one used.
echo GPU-03030303,GPU-02020202 >&9
expect 0 cat <&8
said '^sees GPU-03030303 GPU-02020202$'
wait $!
expect 0 cat log
said '^open /dev/nvidia2$'
[ "$(grep ^mask log)" = "mask GPU-03030303,GPU-02020202" ] || fail "libcuda read: $(cat log)"

# A cuInit() that follows a failed one reads the mask again. It calls the hook again if that has
# returned 0, and only then.
export RETRY_MASK=0
printf '\n1\n' | expect 0 ./cards
said '^sees GPU-02020202$'
printf '%s\n' -1 1 | expect 0 ./cards
said '^sees GPU-01010101$'
