# Tests with properties that would make a pass of an exit code. test_cmake_verdicts.sh runs them.
cmake_minimum_required(VERSION 3.20)
project(verdicts NONE)
enable_testing()
find_package(gpulock REQUIRED)

add_executable(program IMPORTED)
set_property(TARGET program PROPERTY IMPORTED_LOCATION
  "${CMAKE_CURRENT_SOURCE_DIR}/../timeouts/program.sh")

set(regex PASS_REGULAR_EXPRESSION .)
set(inverted WILL_FAIL TRUE)
foreach(kind regex inverted)
  # It passes once, and then hangs.
  gpulock_add_test(NAME ${kind}_hangs TIMEOUT 2 FRACTION 1/4
    COMMAND sh -c "echo OK; mkdir ${kind} 2>/dev/null || sleep 1000; exit 1")
  gpulock_add_test(NAME ${kind}_too_big MEMORY 9G COMMAND false)
  gpulock_add_test(NAME ${kind}_misspelt FRACTION half COMMAND false)
  gpulock_add_test(NAME ${kind}_missing FRACTION 1/4 COMMAND no-such-program)
  gpulock_add_test(NAME ${kind}_skipped GPUS 2 COMMAND false)
  gpulock_add_test(NAME ${kind}_own FRACTION 1/4 COMMAND sh -c "echo OK; exit 125")
  foreach(test hangs too_big misspelt missing skipped own)
    set_tests_properties(${kind}_${test} PROPERTIES ${${kind}} SKIP_RETURN_CODE 4)
  endforeach()
  gpulock_discover_tests(program GPUS 2 TEST_PREFIX ${kind}_listed:
    PROPERTIES ${${kind}} SKIP_RETURN_CODE 4)
endforeach()
