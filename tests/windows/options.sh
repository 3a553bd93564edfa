#!/bin/sh
# The options and exit codes of gpulock.exe.
# shellcheck source=tests/windows/common.sh
. "$TEST_SOURCE/tests/windows/common.sh"

export GPULOCK_DEVICES=a,b,c
show='actor print CUDA_VISIBLE_DEVICES GPULOCK_IDS GPULOCK_COUNT'

# gives MASK IDS COUNT OPTION...
gives() {
	pattern="DEVICES=$1;GPULOCK_IDS=$2;GPULOCK_COUNT=$3;"
	shift 3
	# shellcheck disable=SC2086 # a list of words
	expect 0 gpulock run "$@" $show
	said "$pattern"
}
gives 0 a 1
gives 2,0 c,a 2 -d 2,a --
gives 0,1,2 a,b,c 3 -qngall
gives b b 1 --device=b,c --gpus 1 --uuid --label 'some text' -w1m
gives unset unset unset --name cache
(export CUDA_VISIBLE_DEVICES=2,1 && gives 2 c 1 -d 0)

hold -d a
gives 1 b 1 -n
expect 75 gpulock run -n -d a actor words in
said 'device a is held'
expect 75 gpulock run -w 50ms -g 3 actor words in
said 'timed out'
expect 9 gpulock run -qnE9 -d a actor words in
[ ! -s out ] || fail "-q printed $(cat out)"
# Wine makes a Ctrl-C of this, which the wrapper must leave to the command.
kill -INT "$holder"
expect 75 gpulock run -n -d a actor words in
let_go

# refused PATTERN ARGUMENT...
refused() {
	pattern=$1
	shift
	expect 125 gpulock "$@"
	said "$pattern"
	never_said '<in>'
}
refused 'Usage'
refused "no command 'status' on Windows" status
refused 'no command to run' run -n
refused "unknown option '-x'" run -nx actor words in
refused "'--n' is ambiguous" run --n actor words in
refused "'--gpu'|-g 2" run --gpu 2 actor words in
refused "unknown option '--dev=a'" run --dev=a actor words in
refused "unknown option '--quiet=1'" run --quiet=1 actor words in
refused "'-w' needs a value" run -w
refused "'--name' needs a value" run --name
refused 'is not a time' run -w soon actor words in
refused 'is not an exit code' run -E 256 actor words in
refused 'only once' run -d 0 -d 1 actor words in
refused 'cannot be used together' run -n -w 1 actor words in
refused 'cannot be used together' run --name x -g 1 actor words in
refused 'cannot be shared on Windows' run -s actor words in
refused "unknown option '--max-idle'" run --max-idle 30m actor words in
refused "unknown option '--report'" run --report file actor words in
refused 'can set only' run --min-mem 8G actor words in
refused 'cannot be shared on Windows' run --fraction 1/2 actor words in
refused '4 GPUs were asked for' run -g 4 actor words in
expect 77 gpulock run --skip-no-gpu -g 4 actor words in
(export GPULOCK_REQUIRE_GPU=1 && refused 'forbids a skip' run --skip-no-gpu -g 4 actor words in)

refused 'enclosing lock holds device a' run gpulock run actor words in
refused 'enclosing lock holds the lock x' run --name x gpulock run gpulock run --name x actor words in
gives 0 a 1 --name a gpulock run
gives 0 a 1 gpulock run --name a

expect 127 gpulock run missing
said "cannot run 'missing'"
expect 127 gpulock run ''
echo junk >junk.exe
expect 126 gpulock run junk.exe

# PATH comes before the current folder and the system's, which both have a program of this name.
mkdir bin
cp "$TEST_BUILD/tests/actor.exe" bin/hostname.exe
cp junk.exe hostname.exe
(export WINEPATH="$scratch/bin;$WINEPATH" && expect 0 gpulock run hostname words in)
said '<in>'
expect 126 gpulock run '.\hostname' words in

expect 0 gpulock --version
said '^gpulock [0-9]'
expect 0 gpulock run --help
said '^Usage: gpulock run'
expect 0 gpulock probe -g 3 --json
said '"state": "usable"'
