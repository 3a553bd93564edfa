# shellcheck shell=sh disable=SC2154 # common.sh sets the variables
# The machines on which each integration's example runs: a driver double, and only the stub.

doubles=$(doubles)
toolkit=${CUDA_INCLUDE:-/usr/local/cuda/include}/..
stub=$toolkit/lib64/stubs/libcuda.so

need_toolkit() {
	if [ ! -f "$toolkit/include/cuda.h" ] || [ ! -f "$stub" ]; then
		skip "the example needs the CUDA toolkit; set CUDA_INCLUDE to its headers"
	fi
	flags="$flags -isystem $toolkit/include -L${stub%/*}"
}

# /proc may show real GPUs too, and the mask keeps those down to the double's one.
use_double() {
	export LD_LIBRARY_PATH="$doubles" CUDA_VISIBLE_DEVICES=0
	export DOUBLE_MACHINE="gpu memory=30M" DOUBLE_MEMORY="$scratch/memory"
	export DOUBLE_LOG="$scratch/calls"
	: >"$DOUBLE_LOG"
}

use_stub() {
	mkdir -p stub
	ln -sf "$stub" stub/libcuda.so.1
	export LD_LIBRARY_PATH="$scratch/stub"
}

# take_turns WAITERS USES COMMAND...: so many must queue behind a holder and leave the device
# alone, and then use it so many times, one at a time.
take_turns() {
	waiters=$1 uses=$2
	shift 2
	use_double
	hold -d 0
	(expect 0 "$@") 9>&- &
	runner=$!
	await_waiters "$waiters" $runner
	! grep cuMemAlloc calls || fail "the device was used while another held it"
	let_go
	wait $runner
	awk -v uses="$uses" '/cuMemAlloc/ { if (inside++) overlap = 1; uses-- } /cuMemFree/ { inside-- }
		END { exit overlap || uses }' calls || fail "not $uses turns: $(grep cuMem calls)"
}

four_at_once() {
	seq 4 | xargs -P 4 -I {} "$@"
}
