#!/bin/sh
# Lists the kinds of test that GoogleTest has, and shows how it is run.
case $* in
*--gtest_list_tests) cat <<END ;;
Running main() from gtest_main.cc
Plain.
  Passes
  Skips
  DISABLED_Off
Typed/0.  # TypeParam = int [2]
  Works
Some/Values.
  Work/0  # GetParam() = "a;[b"
END
*Plain.Skips) echo "[  SKIPPED ] Plain.Skips" ;;
*) echo "ran $* on $GPULOCK_IDS ${WHERE-}" ;;
esac
