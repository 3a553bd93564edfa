# shellcheck shell=sh disable=SC2154 # support/common.sh sets the variables

# try_lazy COMMAND: that gpulock runs a job on the driver doubles, and then a lazy one, which holds
# the card only while it uses CUDA. Built with musl, it has no hook and holds the card throughout.
try_lazy() (
	unset GPULOCK_DEVICES CUDA_INJECTION64_PATH
	driver=LD_LIBRARY_PATH=$(doubles)
	[ -e cards ] || ${CC:-cc} ${SANITIZE:+"-fsanitize=$SANITIZE"} -o cards \
		"$TEST_SOURCE/tests/driver/cards.c" -ldl
	# With none of the job's variables, this is someone else's request.
	cat >try-card <<END
env -i GPULOCK_DIR="$GPULOCK_DIR" "$driver" "$(command -v "$1")" run -qn -d 0 /bin/true
echo "\$1: \$?"
END
	job='sh try-card before && ./cards "sh try-card during"'
	expect 0 env "$driver" "$1" run -- sh -c "$job"
	said '^before: 75$'

	expect 0 env "$driver" "$1" run --lazy -- sh -c "$job"
	if ${CC:-cc} -dM -E -include limits.h -x c /dev/null | grep -qw __GLIBC__; then
		said '^before: 0$'
	else
		said 'throughout'
		said '^before: 75$'
	fi
	said '^sees GPU-aaaa0000$'
	said '^during: 75$'
)
