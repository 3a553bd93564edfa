#!/bin/sh
# Four jobs want device 0 at once, and get it in the order in which they asked. Run: make demo
set -eu

# A lock directory of our own, so that real jobs are neither disturbed nor in the way.
GPULOCK_DIR=$(mktemp -d)
export GPULOCK_DIR
unset GPULOCK_TOKEN
trap 'touch "$GPULOCK_DIR/seen"; wait; rm -rf "$GPULOCK_DIR"' EXIT
trap 'exit 130' INT TERM
# With no GPU this locks a placeholder. If there is one that we may not use, declare a device.
if ! gpulock run -q -d 0 true; then
	unset CUDA_VISIBLE_DEVICES
	export GPULOCK_DEVICES=demo
fi

# start NAME COMMAND [OPTION...]: starts a job, and returns once it holds the device or is queued.
start() {
	name=$1 work=$2
	shift 2
	echo "\$ gpulock run -d 0 --label $name${1:+ $*} -- ... &"
	gpulock run -q -d 0 --label "$name" "$@" -- sh -c "
		say() { echo \"  \$(date +%T)  $name \$1\"; }
		$work" &
	until gpulock status --json | grep -q "\"$name\""; do kill -0 $!; done
}
job='say starts; sleep 1; say ends'

# The first job works until we have had our look, or until this script is gone.
start train "say starts
	while kill -0 $$ && [ ! -e '$GPULOCK_DIR/seen' ]; do sleep 0.1; done
	say 'is killed, with no chance to unlock'; kill -KILL \$\$"
start test-a "$job" --fraction 1/2
start test-b "$job" --fraction 1/2
start benchmark "$job"

printf '\n$ gpulock status\n'
gpulock status
echo
sleep 1
touch "$GPULOCK_DIR/seen"
wait 2>/dev/null
printf '\nThe killed job freed the device, the tests shared it, and the benchmark ran alone.\n'
