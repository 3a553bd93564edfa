# shellcheck shell=sh
# What the Windows suites that are scripts share. tests/windows/check has started Wine.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

gpulock() {
	wine "$TEST_BUILD/gpulock.exe" "$@"
}

# never_said PATTERN
never_said() {
	! grep -Eq -- "$1" out || fail "'$1' in: $(cat out)"
}

# hold [OPTION...]: takes a lock, and keeps it until let_go. The wrapper's PID is $holder.
hold() {
	rm -f gate ready
	mkfifo gate ready
	wine "$TEST_BUILD/gpulock.exe" run -q "$@" actor pause 3 <gate >ready &
	holder=$!
	exec 9>gate
	read -r _ <ready || fail "could not take the lock"
}

let_go() {
	exec 9>&-
	expect 3 wait "$holder"
}
