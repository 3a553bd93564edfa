#!/bin/sh
# The C++ guard and the GoogleTest fixture. test_cmake.sh builds and runs their example.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"
# shellcheck source=tests/adopt/three_ways.sh
. "$TEST_SOURCE/tests/adopt/three_ways.sh"

need "${CXX:=c++}" pkg-config
pkg-config --exists gtest_main || skip "GoogleTest is not installed"
install_here
# shellcheck disable=SC2046 # a list of words
compile "$CXX -pedantic" guard tests/adopt/guard.cpp -lgpulock \
	$(pkg-config --cflags --libs gtest_main)
$CXX -std=c++11 -pedantic -Wall -Wextra -Werror -fsyntax-only -x c++ "$prefix/include/gpulock.hpp"

expect 0 env GPULOCK_DEVICES=a:7G,b:7G ./guard
said 'PASSED  . 8 tests'
said 'SKIPPED . TooMany'
expect 1 env GPULOCK_DEVICES=a GPULOCK_REQUIRE_GPU=1 ./guard --gtest_filter='TooMany.*'
said '3 GPUs were asked for'
use_double
expect 1 env DOUBLE_MACHINE='gpu; fail cuInit 803' ./guard --gtest_filter='TooMany.*'
said 'differ in version'
