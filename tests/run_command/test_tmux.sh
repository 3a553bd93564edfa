#!/bin/sh
# A tmux server that was started under a lock does not confine the jobs of its later windows.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

need tmux
export GPULOCK_DEVICES=a,b,c PATH="$TEST_BUILD:$PATH" SHELL=/bin/sh
socket=$scratch/tmux
on_exit "tmux -S '$socket' kill-server"

expect 0 gpulock run -d 0 -- tmux -f /dev/null -S "$socket" new -d cat
said 'without the lock: pid [0-9]+ \(tmux.*--orphans'
mkfifo result
tmux -S "$socket" new-window "gpulock run -g 2 printenv GPULOCK_IDS >'$scratch/result' 2>&1"
expect 0 cat result
said 'a lock that is gone'
said '^a,b$'
