#!/bin/sh
# The tmpfiles.d entry, applied by systemd-tmpfiles to a root of our own.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need systemd-tmpfiles getfacl
[ "$(id -u)" = 0 ] || skip "systemd-tmpfiles needs root to set the owner"
install_here
mkdir -p root/var/tmp root/etc/tmpfiles.d
cp "$prefix/lib/tmpfiles.d/gpulock.conf" root/etc/tmpfiles.d
echo 'd /var/tmp 1777 root root 0' >root/etc/tmpfiles.d/tmp.conf # an age of 0 cleans everything
tmpfiles() {
	expect 0 systemd-tmpfiles --root="$scratch/root" "$@"
}
permissions() {
	stat -c %a "$1"
	getfacl -cp "$1"
}

gpulock run --name made true
permissions "$GPULOCK_DIR" >by-library
tmpfiles --create
GPULOCK_DIR=$scratch/root/var/tmp/gpulock
permissions "$GPULOCK_DIR" >by-tmpfiles
same "the two lock directories" by-library by-tmpfiles

inode=$(stat -c %i "$GPULOCK_DIR")
touch root/var/tmp/old "$GPULOCK_DIR/old"
hold --name kept
tmpfiles --create --remove --clean --boot
[ ! -e root/var/tmp/old ] || fail "nothing was cleaned"
[ -e "$GPULOCK_DIR/old" ] || fail "the lock directory was cleaned"
[ "$(stat -c %i "$GPULOCK_DIR")" = "$inode" ] || fail "the lock directory was replaced"
expect 75 gpulock run -n --name kept true
