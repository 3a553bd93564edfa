#!/bin/sh
# A GoogleTest program of which one test hangs.
case $1 in
--gtest_list_tests) printf 'Suite.\n  Healthy\n  Hung\n' ;;
*Hung) exec sleep 1000 ;;
esac
