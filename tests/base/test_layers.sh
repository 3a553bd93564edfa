#!/bin/sh
# No layer of the library includes or calls one that comes after it, no files call each other in a
# circle, and the command keeps to its interface.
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

# tsort fails on a circle.
(cd "$TEST_SOURCE" && find lib tools -name '*.c' ! -path 'tools/top/*' ! -path 'tools/hook/*' |
	sed 's/c$/o/') >objects
(cd "$TEST_BUILD" && xargs nm -g -A) <objects | sed 's/:[0-9a-f]* */ /' >symbols
awk 'NR == FNR { if ($2 != "U") home[$3] = $1; next }
	$2 == "U" && $3 in home { print $1, home[$3], $3 }' symbols symbols >calls
[ -s calls ] || fail "found no calls"
cut -d ' ' -f 1,2 calls | tsort >/dev/null || fail "files call each other in a circle"

# Outside private/, the command has one header of the library's, and calls only what reads.
! grep -rE "^#include \"($(echo "$layers" | tr ' ' '|'))/" "$TEST_SOURCE/tools" |
	grep -v -e /tools/private -e /tools/hook || fail "the command includes more than private.h"
readers='base/|format/|device/|monitor/|api/|lock/(directory|disabled)|store/settings'
readers="$readers|policy/(conduct|extension)|queue/(roster|build)|wait/report"
! grep '^tools/' calls | grep -v '^tools/private/' | grep -Ev "^[^ ]* (tools/|lib/($readers))" ||
	fail "the command reaches past private.h"
