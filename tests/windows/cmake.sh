#!/bin/sh
# CMakeLists.txt builds the Windows back end, as an archive and as a DLL.
# shellcheck source=tests/windows/common.sh
. "$TEST_SOURCE/tests/windows/common.sh"
# shellcheck source=tests/adopt/subproject.sh
. "$TEST_SOURCE/tests/adopt/subproject.sh"

cat >mingw.cmake <<END
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_C_COMPILER ${MINGW}gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
END
export CMAKE_TOOLCHAIN_FILE="$scratch/mingw.cmake" WINEPATH="$scratch/FetchContent/_deps/gpulock-build"

try_route add_subdirectory
try_route FetchContent -DBUILD_SHARED_LIBS=ON

exports() {
	"${MINGW}objdump" -p "$1" | sed -n 's/^\t\[ *[0-9]*] \([a-z_0-9]*\)$/\1/p'
}
exports "$TEST_BUILD/libgpulock.dll" >by-make
exports "$WINEPATH/libgpulock.dll" >by-cmake
grep -qx device_lock by-make || fail "found no exports"
diff by-make by-cmake || fail "the two builds export different functions"
