#!/bin/sh
# The probe and the lock against NVIDIA's own stubs.
# shellcheck source=tests/device/toolkit.sh
. "$TEST_SOURCE/tests/device/toolkit.sh"

stubs libcuda.so >"$scratch/list"
[ -s "$scratch/list" ] || skip "no libcuda stub beside CUDA_INCLUDE or in NVIDIA_PREFIX"
gpulock=$TEST_BUILD/gpulock
mkdir "$scratch/lib"
export LD_LIBRARY_PATH="$scratch/lib"

while read -r stub; do
	ln -sf "$stub" "$scratch/lib/libcuda.so.1"
	expect 77 "$gpulock" probe
	grep -F "stub: $(realpath "$stub") is" "$scratch/out"
	expect 125 env GPULOCK_REQUIRE_GPU=1 "$gpulock" probe

	ln -sf "$stub" "$scratch/lib/libcuda.so"
	ln -sf "$(doubles)/libcuda.so.1" "$scratch/lib/libcuda.so.1"
	expect 0 "$gpulock" probe
done <"$scratch/list"

# Starting NVML's stub prints a warning on stdout. A copy does not even have "stubs" in its path.
nvml=$(stubs libnvidia-ml.so | head -n 1)
[ -n "$nvml" ] && [ ! -e /proc/driver/nvidia ] && [ ! -e /dev/kfd ] || exit 0
ln -sf "$(head -n 1 "$scratch/list")" "$scratch/lib/libcuda.so.1"
for how in "ln -s" cp; do
	rm -f "$scratch/lib/libnvidia-ml.so.1"
	$how "$nvml" "$scratch/lib/libnvidia-ml.so.1"
	[ "$("$gpulock" run -q -- printenv GPULOCK_IDS)" = index-0 ]
done
