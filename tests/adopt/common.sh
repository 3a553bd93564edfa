# shellcheck shell=sh
# What these suites share: an installation to try, and a holder to wait for.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"
# shellcheck source=tests/adopt/try_lazy.sh
. "$TEST_SOURCE/tests/adopt/try_lazy.sh"

# Closing descriptor 9 ends whatever hold() started.
on_exit 'exec 9>&-; wait'
export LC_ALL=C
# Given to `make check`, these would send our trial installations to the real folders.
unset DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR CMAKEDIR PKGCONFIGDIR TMPFILESDIR \
	BASHCOMPDIR ZSHCOMPDIR
flags="-Wall -Wextra -Wshadow -Werror${SANITIZE:+ -fsanitize=$SANITIZE}"

# same WHAT FILE FILE
same() {
	[ -s "$2" ] || fail "$1: found nothing in $2"
	diff -u "$2" "$3" >&2 || fail "$1 disagree"
}

# Prints the functions that the version script exports.
exported() {
	sed -n 's/^\t\([a-z_0-9]*\);$/\1/p' "$TEST_SOURCE/lib/libgpulock.map" | sort
}

# Other suites are using the build, so nothing is rebuilt.
run_make() {
	make -s --no-print-directory -C "$TEST_SOURCE" -o all BUILD="$TEST_BUILD" LDCONFIG=: "$@"
}

# Installs into $prefix, where the compiler, CMake and the shell then find it, as a user's would.
install_here() {
	prefix=$scratch/prefix
	run_make install PREFIX="$prefix" >/dev/null
	PATH=$prefix/bin:$PATH
	flags="$flags -I$prefix/include -L$prefix/lib -Wl,-rpath,$prefix/lib"
}

# compile COMPILER PROGRAM SOURCE [FLAG...]
compile() {
	compiler=$1 program=$2 source=$TEST_SOURCE/$3
	shift 3
	# shellcheck disable=SC2086 # lists of words
	$compiler $flags -o "$program" "$source" "$@"
}

# hold [OPTION...]: takes a lock, and keeps it until let_go. The wrapper's PID is $holder.
hold() {
	rm -f gate ready
	mkfifo gate ready
	gpulock run -q "$@" -- sh -c 'echo $$; exec cat' <gate >ready &
	holder=$!
	exec 9>gate
	read -r holders_command <ready || fail "could not take the lock"
}

let_go() {
	exec 9>&-
	wait "$holder"
}

kill_holder() {
	kill -KILL "$holders_command"
	let_go 2>/dev/null || :
}

# await_waiters COUNT PID: until so many are queued. It is a failure if PID ends first.
await_waiters() {
	until [ "$(gpulock status --prometheus | sed -n 's/^gpulock_queue_length //p')" -ge "$1" ]; do
		kill -0 "$2" 2>/dev/null || fail "process $2 did not wait for the lock"
		sleep 0.05
	done
}

# The subcommands that --help lists.
subcommands() {
	gpulock --help | sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p' | sort
}

# Those that can run here: top is built only with ncursesw.
runnable_subcommands() {
	subcommands | while read -r command; do
		if gpulock "$command" --help >/dev/null 2>&1; then echo "$command"; fi
	done
}
