#!/bin/sh
# No layer of the library includes or calls one that comes after it.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

need nm
# Prints the objects of a folder in lib/.
objects() {
	(cd "$TEST_SOURCE" && find "lib/$1" -name '*.c') | while read -r source; do
		printf '%s\0' "$TEST_BUILD/${source%.c}.o"
	done
}

allowed='gpulock\.h'
layers='base format policy lock store queue device monitor wait api'
for layer in $layers; do
	allowed="$allowed|$layer/.*"
	grep -r '^#include "' "$TEST_SOURCE/lib/$layer" >includes
	! grep -Ev "\"($allowed)\"" includes || fail "$layer includes a later layer"

	# gpulock.h declares every public call, so includes alone do not tell.
	objects "$layer" | xargs -0 nm -g >symbols
	sed -n 's/.* [^U] \(gpulock_.*\)/\1/p' symbols >>defined
	sed -n 's/.* U \(gpulock_.*\)/\1/p' symbols >used
	[ -s symbols ] || fail "found no symbols in $layer"
	! grep -Fvxf defined used || fail "$layer calls a later layer"
done

for folder in "$TEST_SOURCE"/lib/*/; do
	echo " $layers " | grep -q " $(basename "$folder") " || fail "$folder is not one of the layers"
done

# The policy is pure: it calls nothing but itself, and what the compiler adds.
objects policy | xargs -0 nm -g >symbols
sed -n 's/.* [^U] //p' symbols >own
sed -n 's/.* U //p' symbols | grep -Fvxf own |
	grep -Ev '^(_|mem(cpy|move|set)$)' >called || :
[ ! -s called ] || fail "the policy calls $(cat called)"
