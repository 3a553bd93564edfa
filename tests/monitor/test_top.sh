#!/bin/sh
# Drives `gpulock top` in tmux, over the driver doubles.
set -eu

skip() {
	echo "skip: $1"
	exit 77
}
[ -x "$TEST_BUILD/gpulock-top" ] || skip "gpulock-top needs ncursesw"
command -v tmux >/dev/null || skip "needs tmux"
[ ! -e /proc/driver/nvidia ] || skip "a real NVIDIA driver would hide the doubles"

scratch=$(mktemp -d)
terminal() {
	tmux -u -f /dev/null -S "$scratch/socket" "$@"
}
trap 'terminal kill-server 2>/dev/null || :; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM
cd "$scratch"
unset CUDA_VISIBLE_DEVICES NO_COLOR TMUX
export PATH="$TEST_BUILD:$PATH" LD_LIBRARY_PATH="$TEST_BUILD/tests/doubles" SHELL=/bin/sh
export GPULOCK_DIR="$scratch/locks" DOUBLE_MACHINE="$scratch/machine" LC_ALL=C.UTF-8

describe() {
	echo "$1" >machine.new
	mv machine.new machine
}
# Waits for a line of the screen to match.
expect() {
	for _ in $(seq 600); do
		terminal capture-pane -p -t view: >screen
		if grep -Eq "$1" screen; then return; fi
		sleep 0.05
	done
	echo "never saw '$1' in:"
	cat screen
	exit 1
}
keys() {
	terminal send-keys -t view: "$@"
}
refuses() {
	words=$1
	shift
	status=0
	"$@" >refusal 2>&1 || status=$?
	grep "$words" refusal
	[ $status = 125 ]
}

refuses "needs a terminal" gpulock top
refuses "from 100ms to 1m" gpulock top -i 1ms
refuses "gpulock top --help" gpulock top --fast
cp "$TEST_BUILD/gpulock" lonely
refuses ncursesw ./lonely top

describe "gpu used=12G load=100; gpu used=6G; process gpu=1 pid=$$ memory=6G"
terminal new-session -d -s view -x 80 -y 24 \
	'stty -g >before; gpulock top -i 500ms; echo "exit $?"; stty -g | cmp before && echo sane; cat'
expect 'GPU 0  GPU-aaaa0000  NVIDIA Double +free'
expect 'memory (▇){7}(·){6} 12G/24G +load (▇){13} 100% █'
expect "outsider .* $$ .* 6G"

keys - -
expect 'every 0.1s'
describe "gpu load=0; gpu"
expect '0% (█)+▁▁'
keys +
expect 'every 0.25s'

terminal resize-window -t view: -x 120 -y 30
expect 'load (·){20} '
terminal resize-window -t view: -x 40 -y 4
expect '^q quit'
terminal resize-window -t view: -x 80 -y 4
expect 'more below'
keys NPage NPage Down Up Down
expect 'GPU 1|Partial|unused'
keys PPage PPage PPage PPage PPage PPage
terminal resize-window -t view: -x 80 -y 24

# While the driver hangs, locks still appear and keys still work.
describe "gpu; gpu; hang nvml"
terminal new-session -d -s job 'GPULOCK_DEVICES=a gpulock run --name build --label linking cat'
expect 'holder .* linking'
expect 'telemetry: the driver is not answering'
expect 'load (·){13} +\?'
keys +
expect 'every 0.5s'
keys q
expect '^exit 0'
expect '^sane'
