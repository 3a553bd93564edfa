# shellcheck shell=sh
# For the suites that need NVIDIA's headers or stubs.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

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

compile_declarations() {
	${CC:-cc} -std=c11 -D_GNU_SOURCE "$@" -fsyntax-only \
		-I"$TEST_SOURCE/lib" -I"$TEST_SOURCE/tests" "$TEST_SOURCE/tests/device/declarations.c"
}

# check_declarations HEADER MACRO
check_declarations() {
	folder=$(header_folder "$1")
	[ -n "$folder" ] || skip "$1 is in neither CUDA_INCLUDE nor NVIDIA_PREFIX"
	compile_declarations -D"$2" -isystem "$folder"
}
