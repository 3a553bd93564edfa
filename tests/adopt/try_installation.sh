# shellcheck shell=sh disable=SC2154 # common.sh sets the variables
# Uses the installation that pkg-config and PATH lead to.

# pkg-config escapes its flags for a shell.
build_exercise() {
	eval "set -- $1"
	compile "${CC:-cc}" exercise tests/adopt/exercise.c "$@"
}

try_installation() {
	export GPULOCK_DEVICES=a,b
	[ "$(gpulock --version)" = "gpulock $(pkg-config --modversion gpulock)" ] ||
		fail "the command and gpulock.pc differ in version"
	build_exercise "$(pkg-config --cflags --libs gpulock) -pthread"
	readelf -d exercise | grep -q 'NEEDED.*\[libgpulock.so.1]' || fail "not linked by its soname"
	expect 0 ./exercise
	build_exercise "$(pkg-config --static --cflags --libs gpulock | sed 's/-lgpulock/-l:libgpulock.a/')"
	expect 0 env -u LD_LIBRARY_PATH ./exercise

	expect 7 gpulock run -g 2 -- gpulock run -d 1 -- sh -c 'printenv GPULOCK_IDS; exit 7'
	said '^b$'
	hold -d a
	expect 75 gpulock run -n -d a true
	gpulock run -d a true 9>&- &
	waiter=$!
	await_waiters 1 $waiter
	kill_holder
	wait $waiter
	unset GPULOCK_DEVICES
	try_lazy gpulock
}
