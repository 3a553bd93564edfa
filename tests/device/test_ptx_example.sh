#!/bin/sh
# Builds the PTX example as its comment says, and runs it on the double and on a stub.
# shellcheck source=tests/device/toolkit.sh
. "$TEST_SOURCE/tests/device/toolkit.sh"

folder=$(header_folder cuda.h)
stub=$(stubs libcuda.so | head -n 1)
[ -n "$folder" ] || skip "cuda.h is in neither CUDA_INCLUDE nor NVIDIA_PREFIX"
[ -n "$stub" ] || skip "no libcuda stub beside CUDA_INCLUDE or in NVIDIA_PREFIX"
source=$TEST_SOURCE/examples/ptx_kernel.c example=$scratch/ptx_kernel

${CC:-cc} -Wall -Wextra -Werror -I"$TEST_SOURCE/include" -isystem "$folder" -o "$example" \
	"$source" -L"$TEST_BUILD" -L"${stub%/*}" -Wl,-rpath,"$TEST_BUILD" -lgpulock -lcuda

ln -s "$stub" "$scratch/libcuda.so.1"
expect 77 env LD_LIBRARY_PATH="$scratch" "$example"
said "^skip: .* stub"
expect 1 env LD_LIBRARY_PATH="$scratch" GPULOCK_REQUIRE_GPU=1 "$example"

# A real card would be in /proc, where the double cannot hide it.
if [ ! -e /proc/driver/nvidia ]; then
	expect 0 env LD_LIBRARY_PATH="$(doubles)" "$example"
	said "^GPU-aaaa0000-.*: 0 1 4 9 16 25 36 49$"
fi

# The double cannot run PTX, but the toolkit can at least compile it.
ptxas=$folder/../bin/ptxas
if [ -x "$ptxas" ]; then
	sed -n '/char ptx\[\]/,/;$/s/[^"]*"\(.*\)\\n";*$/\1/p' "$source" >"$scratch/square.ptx"
	"$ptxas" -v -arch=sm_80 -o "$scratch/square.cubin" "$scratch/square.ptx" 2>&1 | grep "'square'"
fi
