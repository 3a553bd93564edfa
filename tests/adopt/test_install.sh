#!/bin/sh
# make install and uninstall.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"
# shellcheck source=tests/adopt/try_installation.sh
. "$TEST_SOURCE/tests/adopt/try_installation.sh"

need pkg-config readelf
prefix="$scratch/R&D tools"
umask 077
expect 0 run_make install PREFIX="$prefix"
closed=$(find "$prefix" ! -type l ! -perm -044 -o -type d ! -perm -011)
[ -z "$closed" ] || fail "others cannot read $closed"
export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
export LD_LIBRARY_PATH="$prefix/lib"
try_installation
[ ! -e "$TEST_BUILD/gpulock-top" ] || expect 0 gpulock top --help

LD_LIBRARY_PATH=$(doubles)
export LD_LIBRARY_PATH
expect 0 gpulock probe
expect 77 env DOUBLE_MACHINE=stub gpulock probe
unset LD_LIBRARY_PATH

# An upgrade leaves running jobs and their locks alone.
hold --name upgrade
expect 0 run_make install PREFIX="$prefix"
expect 75 gpulock run -n --name upgrade true
let_go

touch "$prefix/bin/stranger"
expect 0 run_make uninstall PREFIX="$prefix"
expect 0 find "$prefix" ! -type d -o -name gpulock
[ "$(cat out)" = "$prefix/bin/stranger" ] || fail "uninstall left: $(cat out)"

# The hook is found in a tree that was moved, through a link, and wherever the folders are.
try_layout() {
	expect 0 run_make install DESTDIR="$scratch/layout" PREFIX=/prefix "$@"
	mv layout moved
	ln -sf "$(find "$scratch/moved" -path '*bin/gpulock')" link
	try_lazy "$scratch/link"
	expect 0 run_make uninstall DESTDIR="$scratch/moved" PREFIX=/prefix "$@"
	[ -z "$(find moved -type f -o -name gpulock)" ] || fail "uninstall left: $(find moved)"
	rm -r moved
}
try_layout LIBDIR=/elsewhere/lib64
try_layout BINDIR=/elsewhere/bin
mkdir -p layout/prefix layout/elsewhere/bin
ln -s ../elsewhere/bin layout/prefix/bin
try_layout

expect 2 run_make install PREFIX=relative DESTDIR="$scratch/"
said 'not an absolute path'
expect 0 run_make install DESTDIR="$scratch/stage" PREFIX=/usr LIBDIR=/usr/lib64
[ "$(ls stage)" = usr ] || fail "installed outside the prefix"
grep -qx libdir=/usr/lib64 stage/usr/lib64/pkgconfig/gpulock.pc || fail "gpulock.pc ignores LIBDIR"
! grep -rI "$scratch" stage || fail "DESTDIR was recorded"
