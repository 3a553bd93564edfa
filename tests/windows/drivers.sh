#!/bin/sh
# Machines with no driver, with a double of NVIDIA's where the real one goes, and with a broken one.
# shellcheck source=tests/windows/common.sh
. "$TEST_SOURCE/tests/windows/common.sh"

system=$WINEPREFIX/drive_c/windows/system32
# shellcheck disable=SC2016 # expanded on exit
on_exit 'rm -f "$system/nvcuda.dll" "$system/nvml.dll"'
export DOUBLE_MODELS=aa DOUBLE_LOG=1
card=GPU-aaaa000 rest=-0000-0000-0000-000000000000

# with VARIABLE=VALUE COMMAND...
with() (
	export "${1?}"
	shift
	"$@"
)

# locks ID MASK OPTION...
locks() {
	pattern="IDS=$1;CUDA_VISIBLE_DEVICES=$2;"
	shift 2
	expect 0 gpulock run "$@" actor print GPULOCK_IDS CUDA_VISIBLE_DEVICES
	said "$pattern"
}

# Neither the current folder nor the program's is searched, nor PATH.
cp "$TEST_BUILD/tests/double.dll" nvcuda.dll
cp "$TEST_BUILD/tests/double.dll" nvml.dll
cp "$TEST_BUILD/gpulock.exe" .
expect 77 with WINEPATH="$scratch" wine ./gpulock.exe probe
said '^no driver: .*nvcuda.dll'
locks index-0 unset
said 'placeholder'
never_said 'Init'
expect 77 gpulock run --skip-no-gpu actor words in
with GPULOCK_REQUIRE_GPU=1 expect 125 gpulock run --skip-no-gpu actor words in

mv nvcuda.dll nvml.dll "$system"
expect 0 gpulock probe -g 2
said 'usable: .* 2 NVIDIA GPUs'
expect 77 gpulock probe -g 3
with CUDA_VISIBLE_DEVICES=-1 expect 77 gpulock probe
with DOUBLE_CUDA=34 expect 77 gpulock probe
said '^stub: .*nvcuda.dll'
with DOUBLE_CUDA=803 expect 125 gpulock run --skip-no-gpu actor words in
said 'differ in version'
with DOUBLE_NVML=18 expect 125 gpulock run actor words in
said 'cannot identify'
with DOUBLE_NVML=hang expect 75 gpulock run -w 100ms actor words in
said 'NVML. did not answer in time'

# Among cards of one model, locking leaves CUDA alone.
locks "${card}1$rest" 1 -d 1
said nvmlInit
never_said cuInit
locks "${card}1$rest" "${card}1$rest" -d AAAA0001 --uuid
with CUDA_VISIBLE_DEVICES=-1 expect 125 gpulock run actor words in

# Among several, only CUDA knows which is first.
export DOUBLE_MODELS=ab
locks "${card}1$rest" 1 -d 0
with CUDA_VISIBLE_DEVICES=1 locks "${card}0$rest" 0 -d 0

# One card is one lock, whatever it is called, and with NVML or without.
unset DOUBLE_LOG
hold -d "${card}1"
expect 75 gpulock run -n -d 0 actor words in
with CUDA_VISIBLE_DEVICES=1,0 expect 75 gpulock run -n -d 1 actor words in
rm "$system/nvml.dll"
with CUDA_VISIBLE_DEVICES=1,0 expect 75 gpulock run -n -d 1 actor words in
with CUDA_VISIBLE_DEVICES=1,0 locks "${card}0$rest" "${card}0$rest" -n
let_go
