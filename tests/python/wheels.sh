#!/bin/sh
# Uses what `make wheels` built for this kind of machine: with its glibc, and with its musl.
# shellcheck source=tests/python/common.sh
. "$TEST_SOURCE/tests/python/common.sh"
# shellcheck source=tests/adopt/try_lazy.sh
. "$TEST_SOURCE/tests/adopt/try_lazy.sh"

machine=$(uname -m)
unset LD_LIBRARY_PATH PYTHONPATH
export GPULOCK_DEVICES=a

find_python 'import venv, ensurepip' || skip "no Python 3.9 with venv (python3-venv)"
"$python" -m venv venv
venv/bin/pip install --quiet --no-index --only-binary :all: --find-links "$TEST_BUILD/wheels" gpulock
expect 0 venv/bin/gpulock run -- venv/bin/python -c \
	'import gpulock; print("nested on", *gpulock.acquire(timeout=0).ids)'
said '^nested on a$'
try_lazy "$scratch/venv/bin/gpulock"
for wheel in "$TEST_BUILD"/wheels/*manylinux*.whl; do
	expect 0 "$python" -m zipfile -l "$wheel"
	said scripts/libgpulock-hook.so
done

[ -e "/lib/ld-musl-$machine.so.1" ] || skip "musl is not installed (musl-tools)"
"$python" -m zipfile -e "$TEST_BUILD"/wheels/*musllinux*"$machine".whl musl
[ -z "$(find musl -name '*hook*')" ] || fail "no CUDA program could load a hook built for musl"
install musl/*.data/scripts/gpulock musl-gpulock
# Each excludes the other, and the library has every symbol that it needs.
expect 75 venv/bin/gpulock run -- env -u GPULOCK_TOKEN ./musl-gpulock run -n true
expect 75 ./musl-gpulock run -- env -u GPULOCK_TOKEN venv/bin/gpulock run -n true
expect 0 "/lib/ld-musl-$machine.so.1" --list musl/gpulock/libgpulock.so.1
