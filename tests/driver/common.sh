# shellcheck shell=sh
# Puts every program that a suite starts on NVIDIA's own libcuda, over the mock in kernel.c.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

set -- "${NVIDIA_PREFIX:-}"/cuda-compat/libcuda.so.*.*
[ -e "$1" ] || skip "needs conda-forge's cuda-compat in NVIDIA_PREFIX"
case ${CC:-} in *musl*) skip "libcuda needs glibc" ;; esac
[ -z "${SANITIZE-}" ] || skip "nothing can be preloaded before a sanitizer"
[ ! -e /dev/nvidiactl ] || skip "the mock cannot hide this machine's real cards"

compile "${CC:-cc}" kernel.so tests/driver/kernel.c -D_GNU_SOURCE -I"$TEST_SOURCE/lib" -shared -fPIC -ldl
compile "${CC:-cc}" cards tests/driver/cards.c -ldl
# A copy, since holders mark the file.
mkdir driver
cp "$1" driver/libcuda.so.1
export MOCK_VERSION="${1##*.so.}" MOCK_LOG="$scratch/log"
export LD_PRELOAD="$scratch/kernel.so" LD_LIBRARY_PATH="$scratch/driver" PATH="$TEST_BUILD:$PATH"
# Otherwise libcuda would look for the machine's MPS server, and make a folder at home.
export CUDA_MPS_PIPE_DIRECTORY="$scratch/mps" CUDA_CACHE_DISABLE=1
unset CUDA_INJECTION64_PATH
