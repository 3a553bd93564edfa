# shellcheck shell=sh
# What every script suite starts from: it works in $scratch, with a lock directory of its own.
set -eu

scratch=$(mktemp -d)
cd "$scratch"
export GPULOCK_DIR="$scratch/locks"
unset CUDA_VISIBLE_DEVICES GPULOCK_DEVICES GPULOCK_REQUIRE_GPU GPULOCK_TOKEN

# on_exit COMMANDS: what to do before the scratch folder goes.
on_exit() {
	# shellcheck disable=SC2064 # the commands are expanded now, their variables later
	trap "$1; rm -rf \"\$scratch\"" EXIT
}
on_exit :
trap 'exit 1' INT TERM

# Prints a folder with the driver doubles. They are copies, since holders mark these files, and
# other suites have cards with the same ids.
doubles() {
	[ -d "$scratch/doubles" ] || cp -R "$TEST_BUILD/tests/doubles" "$scratch/doubles"
	echo "$scratch/doubles"
}

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

skip() {
	echo "skip: $*"
	exit 77
}

need() {
	for tool; do command -v "$tool" >/dev/null || skip "$tool is not installed"; done
}

# expect STATUS COMMAND...: runs it, with its output in the file "out".
expect() {
	wanted=$1 status=0
	shift
	"$@" >out 2>&1 || status=$?
	[ $status = "$wanted" ] || fail "$* exited $status, not $wanted: $(cat out)"
}

# said PATTERN: the last expect's command printed this.
said() {
	grep -Eq -- "$1" out || fail "no '$1' in: $(cat out)"
}
