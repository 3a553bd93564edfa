#!/bin/sh
# The cmocka header: what its fixtures promise, and then the example, three ways.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"
# shellcheck source=tests/adopt/three_ways.sh
. "$TEST_SOURCE/tests/adopt/three_ways.sh"

install_here
build() {
	# shellcheck disable=SC2086 # lists of words
	compile "${CC:-cc} -std=c99 -pedantic" "$@" -lgpulock ${CMOCKA_CFLAGS-} ${CMOCKA_LIBS:--lcmocka}
}

build fixtures tests/adopt/fixtures.c
expect 1 env GPULOCK_DEVICES=a ./fixtures
said 'FAILED  . test_that_fails'
said 'OK . test_that_finds_the_device_free'
said 'OK . test_that_keeps_its_state'
said 'skip: 2 GPUs were asked for'
said 'SKIPPED . test_that_needs_two'
said 'PASSED  . 2 test'
expect 1 env GPULOCK_DEVICES=a,b ./fixtures
said 'PASSED  . 3 test'
expect 2 env GPULOCK_DEVICES=a GPULOCK_REQUIRE_GPU=1 ./fixtures
said 'ERROR   . test_that_needs_two'
use_double
expect 4 env DOUBLE_MACHINE='gpu; fail cuInit 803' ./fixtures

need_toolkit
build example examples/cmocka/test_memory.c -lcuda
take_turns 4 4 four_at_once ./example
use_stub
expect 0 ./example
said 'skip: .*stub'
said 'SKIPPED . 1 test'
said 'PASSED  . 0 test'
expect 1 env GPULOCK_REQUIRE_GPU=1 ./example
said 'GPULOCK_REQUIRE_GPU forbids'
