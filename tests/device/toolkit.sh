# shellcheck shell=sh
# For the suites that need NVIDIA's headers or stubs. Makes $scratch, and a lock directory in it.

skip() {
	echo "skip: $1"
	exit 77
}

# Prints those of the paths that exist.
existing() {
	for path; do
		[ ! -e "$path" ] || echo "$path"
	done
}

# Where a header is: in the toolkit, or in a conda-forge prefix.
header_folder() {
	existing "${CUDA_INCLUDE:-}/$1" "${NVIDIA_PREFIX:-}"/targets/*/include/"$1" |
		sed -n '1s|/[^/]*$||p'
}

# Every copy of a stub.
stubs() {
	existing "${CUDA_INCLUDE:-}"/../lib64/stubs/"$1" "${NVIDIA_PREFIX:-}"/targets/*/lib/stubs/"$1"
}

# check_declarations HEADER MACRO
check_declarations() {
	folder=$(header_folder "$1")
	[ -n "$folder" ] || skip "$1 is in neither CUDA_INCLUDE nor NVIDIA_PREFIX"
	${CC:-cc} -std=c11 -D_GNU_SOURCE -D"$2" -fsyntax-only -isystem "$folder" \
		-I"$TEST_SOURCE/lib" -I"$TEST_SOURCE/tests" "$TEST_SOURCE/tests/device/declarations.c"
}

# exits STATUS COMMAND...: leaves the command's output in $scratch/out.
exits() {
	expected=$1 status=0
	shift
	"$@" >"$scratch/out" 2>&1 || status=$?
	sed "s/^/> /" "$scratch/out"
	[ "$status" = "$expected" ] || { echo "$*: exit $status, not $expected" && exit 1; }
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GPULOCK_DIR="$scratch/locks"
unset CUDA_VISIBLE_DEVICES
