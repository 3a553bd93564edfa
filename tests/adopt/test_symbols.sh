#!/bin/sh
# What the libraries export and need.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need nm readelf
[ -z "${SANITIZE-}" ] || skip "sanitizers add symbols and libraries"
install_here
shared=$prefix/lib/libgpulock.so archive=$prefix/lib/libgpulock.a

exported >map
${CC:-cc} -E -P "$prefix/include/gpulock.h" | grep -v '^typedef' |
	grep -Eo '\b(gpulock|device)_[a-z_0-9]*\(' | tr -d '(' | sort >header
same "the version script and the header" map header
# musl's start files export _init and _fini from every library.
nm -D --defined-only "$shared" |
	awk '$2 != "A" && $3 !~ /^_(init|fini)$/ { sub(/@.*/, "", $3); print $3 }' | sort >library
same "the version script and the shared library" map library

set -- "$shared" "$prefix/bin/gpulock"
if [ -e "$TEST_BUILD/libgpulock-hook.so" ]; then
	set -- "$@" "$prefix/lib/gpulock/libgpulock-hook.so"
	[ "$(nm -D --defined-only "$3" | sed 's/.* //')" = InitializeInjection ] ||
		fail "the hook exports more than the driver calls"
fi

# Before glibc 2.34, libdl and libpthread were parts of it with files of their own.
for file; do
	readelf -d "$file" | sed -n 's/.*NEEDED.*\[\(.*\)]/\1/p' >needed
	grep -q '^libc\.' needed || fail "$file does not need libc"
	! grep -Ev '^(libc\.|libdl\.|libpthread\.|ld-linux)' needed || fail "$file needs more than libc"
done

nm -A -g --defined-only "$archive" | sed 's/^.*\.a://; s/:[0-9a-f]* . / /' | sort >globals
grep -E '^device_lock.o ' globals >alone
grep -Ev ' (gpulock_|__x86)' globals >unprefixed
grep '^device_' map | sed 's/^/device_lock.o /' >four
same "the four calls and their object" four alone
same "the four calls and the globals without our prefix" four unprefixed
! nm -u "$archive" | grep ' device_' || fail "the library calls one of the four itself"

# Every other call is pulled in, so that none can drag the four along.
# shellcheck disable=SC2046 # a list of words
compile "${CC:-cc}" own tests/adopt/own_device_lock.c $(sed -n 's/^gpulock_/-u&/p' map) \
	"$archive" -pthread -ldl
expect 0 env GPULOCK_DEVICES=a ./own
compile "${CC:-cc}" own tests/adopt/own_device_lock.c -lgpulock
expect 0 env GPULOCK_DEVICES=a ./own
