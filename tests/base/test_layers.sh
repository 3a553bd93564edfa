#!/bin/sh
# No layer of the library includes or calls one that comes after it.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

need nm
# Prints the objects of a folder in lib/.
objects() {
	for source in "$TEST_SOURCE/lib/$1"/*.c; do
		printf '%s\0' "$TEST_BUILD/lib/$1/$(basename "$source" .c).o"
	done
}

allowed='gpulock\.h'
for layer in base lock device monitor; do
	allowed="$allowed|$layer/.*"
	grep -H '^#include "' "$TEST_SOURCE/lib/$layer"/*.[ch] >includes
	! grep -Ev "\"($allowed)\"" includes || fail "$layer includes a later layer"

	# gpulock.h declares every public call, so includes alone do not tell.
	objects $layer | xargs -0 nm -g >symbols
	sed -n 's/.* [^U] \(gpulock_.*\)/\1/p' symbols >>defined
	sed -n 's/.* U \(gpulock_.*\)/\1/p' symbols >used
	[ -s used ] || fail "found no calls in $layer"
	! grep -Fvxf defined used || fail "$layer calls a later layer"
done
