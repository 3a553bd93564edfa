#!/bin/sh
# FetchContent and add_subdirectory() give the targets and functions that find_package() does.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"
# shellcheck source=tests/adopt/subproject.sh
. "$TEST_SOURCE/tests/adopt/subproject.sh"

need cmake ctest nm
try_route add_subdirectory
said 'Listed.Test .*Passed'
said ': given a\.'
try_lazy "$scratch/add_subdirectory/from source/gpulock"

try_route FetchContent -DBUILD_SHARED_LIBS=ON
said 'Listed.Test .*Passed'
exported >map
nm -D --defined-only FetchContent/_deps/gpulock-build/libgpulock.so.1 |
	sed -n 's/.* T \([^@]*\).*/\1/p' | sort >library
same "the version script and the shared library" map library
