#!/bin/sh
# Builds the cuFile example against the real libcufile and runs it, on host memory.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

set -- "${NVIDIA_PREFIX:-}"/targets/*
target=$1
cuda=${CUDA_INCLUDE:-$target/include}
if [ ! -f "$target/include/cufile.h" ] || [ ! -f "$cuda/cuda.h" ]; then
	skip "needs conda-forge's libcufile-dev in NVIDIA_PREFIX, and cuda.h in CUDA_INCLUDE"
fi

# Without a udev database, cuFile accepts a file only on tmpfs.
data=$(mktemp /dev/shm/gpulock-test-XXXXXX)
on_exit "rm -f '$data'"

${CC:-cc} -Wall -Wextra -Werror -I"$TEST_SOURCE/include" -isystem "$target/include" \
	-isystem "$cuda" -o cufile_write "$TEST_SOURCE/examples/cufile_write.c" \
	-L"$TEST_BUILD" -L"$target/lib" -Wl,-rpath,"$TEST_BUILD:$target/lib" -lgpulock -lcufile
preload=
if [ ! -e /proc/modules ]; then
	preload=$scratch/no_modules.so
	${CC:-cc} -D_GNU_SOURCE -shared -fPIC -o "$preload" "$TEST_SOURCE/tests/range/no_modules.c"
fi

write() {
	timeout 30 env LD_PRELOAD="$preload" ./cufile_write "$data" "$@"
}
write 4090 "across two " &
write 4101 blocks
wait $!
[ "$(tail -c +4091 "$data")" = "across two blocks" ]

if write 0 "" 2>out; then fail "an empty range was locked"; fi
said "range of no bytes"
