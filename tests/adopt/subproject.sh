# shellcheck shell=sh
# Tries the top-level CMakeLists.txt through tests/adopt/subproject, for Linux or for Windows.

# try_route ROUTE [OPTION...]: builds in the folder ROUTE, and leaves CTest's report in "out".
try_route() {
	route=$1
	shift
	expect 0 cmake -S "$TEST_SOURCE/tests/adopt/subproject" -B "$route" -DROUTE="$route" \
		-DSOURCE="$TEST_SOURCE" "$@"
	expect 0 cmake --build "$route" -j 2
	expect 0 env GPULOCK_DEVICES=a,b ctest --test-dir "$route" --verbose
	said ': locked b\.'
	said ': gpulock [0-9]'
	said ': given a,b\.'
	said 'too_many .*Skipped'
}
