#!/bin/sh
# Drives `gpulock top` in tmux, over the driver doubles.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

[ -x "$TEST_BUILD/gpulock-top" ] || skip "gpulock-top needs ncursesw"
need tmux
[ ! -e /proc/driver/nvidia ] || skip "a real NVIDIA driver would hide the doubles"

terminal() {
	tmux -u -f /dev/null -S "$scratch/socket" "$@"
}
on_exit 'terminal kill-server 2>/dev/null || :'
unset NO_COLOR TMUX
LD_LIBRARY_PATH=$(doubles)
export PATH="$TEST_BUILD:$PATH" LD_LIBRARY_PATH SHELL=/bin/sh
export DOUBLE_MACHINE="$scratch/machine" LC_ALL=C.UTF-8

describe() {
	echo "$1" >machine.new
	mv machine.new machine
}
# Waits for a line of the screen to match.
shows() {
	for _ in $(seq 600); do
		terminal capture-pane -p -t view: >screen
		if grep -Eq "$1" screen; then return; fi
		sleep 0.05
	done
	fail "never saw '$1' in: $(cat screen)"
}
keys() {
	terminal send-keys -t view: "$@"
}
refuses() {
	words=$1
	shift
	expect 125 "$@"
	said "$words"
}

refuses "needs a terminal" gpulock top
refuses "from 100ms to 1m" gpulock top -i 1ms
refuses "gpulock top --help" gpulock top --fast
cp "$TEST_BUILD/gpulock" lonely
refuses ncursesw ./lonely top

describe "gpu used=12G load=100; gpu used=6G; process gpu=1 pid=$$ memory=6G"
terminal new-session -d -s view -x 80 -y 24 \
	'stty -g >before; gpulock top -i 500ms; echo "exit $?"; stty -g | cmp before && echo sane; cat'
shows '^0 +no lock +12G/24G 100% +NVIDIA Double'
shows 'memory (▇){7}(·){6} +load (▇){13}  █'
shows "^1 +no lock +6G/24G .* $$ "

keys - -
shows 'every 0.1s'
describe "gpu load=0; gpu"
shows '·  (█)+▁▁'
keys +
shows 'every 0.25s'

terminal resize-window -t view: -x 120 -y 30
shows 'load (·){20} '
terminal resize-window -t view: -x 40 -y 4
shows '^q quit'
terminal resize-window -t view: -x 80 -y 4
shows 'more below'
keys NPage NPage Down Up Down
shows '^1 |Partial'
keys PPage PPage PPage PPage PPage PPage
terminal resize-window -t view: -x 80 -y 24

# While the driver hangs, locks still appear and keys still work.
describe "gpu; gpu; hang nvml"
terminal new-session -d -s job 'GPULOCK_DEVICES=a gpulock run --name build --label linking cat'
shows '@build held .* linking'
shows 'telemetry: the driver is not answering'
shows '^0 +unknown +(24G)? +NVIDIA'
keys +
shows 'every 0.5s'
keys q
shows '^exit 0'
shows '^sane'

# Eight busy cards and the head of a long queue fit.
export GPULOCK_DEVICES=a,b,c,d,e,f,g,h
# shellcheck disable=SC2016 # for the terminal's shell
terminal respawn-pane -k -t view: "export GPULOCK_DEVICES=$GPULOCK_DEVICES"'
	for i in $(seq 30); do gpulock run -q -t ${i}h --label job$i -- sleep 600 & done; gpulock top'
shows '^0 a +held'
shows '^7 h +held'
shows '^ +5 .* job'
shows 'and [0-9]+ more'
gpulock cancel --mine >/dev/null
