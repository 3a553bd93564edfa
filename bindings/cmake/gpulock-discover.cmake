# SPDX-License-Identifier: MIT
# Lists a GoogleTest program's tests for gpulock_discover_tests(). CTest reads this each time it
# starts, so a tree built without a GPU can be tested with one.
cmake_policy(VERSION 3.20)

function(_gpulock_register name)
  string(SUBSTRING "${name}" 0 200 label)
  add_test("${name}" ${gpulock_wrapper} "--label=${label}" --
    "${gpulock_program}" ${gpulock_arg_EXTRA_ARGS} ${ARGN})
  set_tests_properties("${name}" PROPERTIES SKIP_RETURN_CODE 77
    WORKING_DIRECTORY "${gpulock_arg_WORKING_DIRECTORY}" ${gpulock_arg_PROPERTIES}
    ${gpulock_limits})
  # The project's SKIP_RETURN_CODE has replaced ours, and WILL_FAIL would make a pass of a skip.
  if("SKIP_RETURN_CODE" IN_LIST gpulock_arg_PROPERTIES)
    set_tests_properties("${name}" PROPERTIES SKIP_REGULAR_EXPRESSION "^gpulock: skipped: ")
  endif()
endfunction()

function(_gpulock_register_each listing)
  unset(test)
  # Parameters are printed as comments, and may hold anything.
  string(REGEX REPLACE " +#[^\n]*" "" listing "${listing}")
  string(REGEX MATCHALL "\n(  )?[A-Za-z0-9_/]+[^][;\n]*" lines "\n${listing}")
  foreach(line IN LISTS lines)
    if(line MATCHES "^\n([A-Za-z0-9_/]+\\.)$")
      set(suite "${CMAKE_MATCH_1}")
    elseif(DEFINED suite AND line MATCHES "^\n  ([A-Za-z0-9_/]+)$")
      set(test "${suite}${CMAKE_MATCH_1}")
      set(name "${gpulock_arg_TEST_PREFIX}${test}")
      _gpulock_register("${name}" "--gtest_filter=${test}")
      set_tests_properties("${name}" PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
      if(test MATCHES "(^|[./])DISABLED_")
        set_tests_properties("${name}" PROPERTIES DISABLED TRUE)
      endif()
    endif()
  endforeach()
  # A filter in the environment may well leave one program of several with no test.
  if(NOT DEFINED test AND NOT DEFINED ENV{GTEST_FILTER})
    message(FATAL_ERROR "gpulock_discover_tests: ${gpulock_target} listed no tests for "
      "--gtest_list_tests, and may have run them without a lock. If it does not use GoogleTest, "
      "use gpulock_add_test, or its framework's own discovery after\n"
      "  set_property(TARGET ${gpulock_target} PROPERTY CROSSCOMPILING_EMULATOR gpulock run --)")
  endif()
endfunction()

function(_gpulock_discover)
  if(NOT EXISTS "${gpulock_program}")
    add_test("${gpulock_target}_NOT_BUILT" "${gpulock_target}_NOT_BUILT")
    return()
  endif()
  execute_process(COMMAND "${gpulock_program}" ${gpulock_arg_EXTRA_ARGS} --gtest_list_tests
    WORKING_DIRECTORY "${gpulock_arg_WORKING_DIRECTORY}" TIMEOUT 60
    RESULT_VARIABLE result OUTPUT_VARIABLE listing ERROR_QUIET)
  if(result EQUAL 0)
    _gpulock_register_each("${listing}")
  else()
    # One test for the whole program: skipped if there is no GPU, and otherwise it shows why.
    _gpulock_register("${gpulock_arg_TEST_PREFIX}${gpulock_target}")
  endif()
endfunction()

_gpulock_discover()
