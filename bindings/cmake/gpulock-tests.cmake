# SPDX-License-Identifier: MIT
# Tests that run under `gpulock run`. It does the skipping too, because a program linked with
# -lcuda cannot even load on a machine without the driver.

# Sets the caller's arg_TIMEOUT. The word is also a property, and may be meant for the program, so
# it is a keyword only where it and a number end a list.
function(_gpulock_find_timeout)
  unset(arg_TIMEOUT PARENT_SCOPE)
  # A test with a TIMEOUT_AFTER_MATCH of its own has already made room for waiting.
  if("${arg_PROPERTIES}" MATCHES "(^|;)TIMEOUT;([0-9]+\\.?[0-9]*)(;|$)" AND
     NOT "TIMEOUT_AFTER_MATCH" IN_LIST arg_PROPERTIES)
    set(arg_TIMEOUT "${CMAKE_MATCH_2}" PARENT_SCOPE)
  endif()
  foreach(list IN ITEMS arg_COMMAND arg_CONFIGURATIONS arg_EXTRA_ARGS arg_UNPARSED_ARGUMENTS)
    if("${${list}}" MATCHES "^TIMEOUT;([0-9][^;]*)$")
      set(arg_TIMEOUT "${CMAKE_MATCH_1}" PARENT_SCOPE)
      unset(${list} PARENT_SCOPE)
    elseif("${${list}}" MATCHES "^(.*);TIMEOUT;([0-9][^;]*)$")
      set(arg_TIMEOUT "${CMAKE_MATCH_2}" PARENT_SCOPE)
      set(${list} "${CMAKE_MATCH_1}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Checks the caller's arg_* variables, and turns them into the list `wrapper` and the list of test
# properties `limits`.
function(_gpulock_wrapper caller)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${caller}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${caller}: ${arg_KEYWORDS_MISSING_VALUES} needs a value")
  elseif(DEFINED arg_FRACTION AND DEFINED arg_MEMORY)
    message(FATAL_ERROR "${caller}: give FRACTION or MEMORY, not both")
  elseif(DEFINED arg_TIMEOUT AND NOT arg_TIMEOUT MATCHES "^[0-9]+(\\.[0-9]*)?$")
    message(FATAL_ERROR "${caller}: TIMEOUT ${arg_TIMEOUT} is not a number of seconds")
  endif()
  get_property(wrapper GLOBAL PROPERTY _gpulock_command)
  list(APPEND wrapper run --skip-no-gpu)
  if(NOT WIN32)
    # WILL_FAIL and PASS_REGULAR_EXPRESSION can make a pass of any exit code, but not of a signal.
    list(APPEND wrapper --abort-on-error)
  endif()
  set(keywords GPUS FRACTION MEMORY MIN_MEMORY)
  set(options --gpus --fraction --mem --min-mem)
  foreach(keyword option IN ZIP_LISTS keywords options)
    if(DEFINED arg_${keyword})
      list(APPEND wrapper "${option}=${arg_${keyword}}")
    endif()
  endforeach()

  set(limits "")
  # gpulock.exe has neither --time nor --verbose, so on Windows the limit counts the wait too.
  if(NOT WIN32 AND arg_TIMEOUT GREATER 0 AND arg_TIMEOUT LESS 10000000)
    # CTest restarts its clock at the grant. Some releases ignore a TIMEOUT of 0 for the wait.
    set(limits TIMEOUT 10000000 TIMEOUT_AFTER_MATCH "${arg_TIMEOUT}\\;gpulock: acquired")
    # Under --repeat it does that only once, so gpulock ends the test too, a little later.
    string(REGEX MATCH "^[0-9]+" seconds "${arg_TIMEOUT}")
    math(EXPR seconds "${seconds} + 5")
    list(APPEND wrapper --verbose --time=${seconds})
  elseif(DEFINED arg_TIMEOUT)
    set(limits TIMEOUT ${arg_TIMEOUT})
  endif()
  set(wrapper "${wrapper}" PARENT_SCOPE)
  set(limits "${limits}" PARENT_SCOPE)
endfunction()

# If the project has set a SKIP_RETURN_CODE of its own, WILL_FAIL would make a pass of our 77.
function(_gpulock_keep_skip name)
  get_test_property("${name}" SKIP_RETURN_CODE code)
  if(NOT code EQUAL 77)
    set_property(TEST "${name}" APPEND PROPERTY SKIP_REGULAR_EXPRESSION "^gpulock: skipped: ")
  endif()
endfunction()

# gpulock_add_test(NAME name COMMAND program [argument...] [GPUS n] [FRACTION f | MEMORY m]
#                  [MIN_MEMORY m] [TIMEOUT seconds] [WORKING_DIRECTORY folder]
#                  [CONFIGURATIONS name...])
function(gpulock_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg ""
    "NAME;GPUS;FRACTION;MEMORY;MIN_MEMORY;WORKING_DIRECTORY" "COMMAND;CONFIGURATIONS")
  _gpulock_find_timeout()
  _gpulock_wrapper(gpulock_add_test)
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND)
    message(FATAL_ERROR "gpulock_add_test: NAME and COMMAND are required")
  endif()

  # Word by word, because a list would not keep empty arguments or odd brackets whole.
  set(code "")
  set(previous "")
  string(SUBSTRING "${arg_NAME}" 0 200 label)
  math(EXPR last "${ARGC} - 1")
  set(keywords "NAME|COMMAND|GPUS|FRACTION|MEMORY|MIN_MEMORY|WORKING_DIRECTORY|CONFIGURATIONS")
  foreach(i RANGE ${last})
    set(word "${ARGV${i}}")
    math(EXPR next "${i} + 1")
    math(EXPR after "${i} + 2")
    if(word MATCHES "^(${keywords})$")
      set(keyword "${word}")
    elseif(word STREQUAL "TIMEOUT" AND i LESS last AND "${ARGV${next}}" STREQUAL "${arg_TIMEOUT}"
           AND DEFINED arg_TIMEOUT AND (next EQUAL last OR ARGV${after} MATCHES "^(${keywords})$"))
      set(keyword TIMEOUT)
    elseif(previous STREQUAL "COMMAND" AND word MATCHES "^[A-Za-z0-9_.:+-]+$")
      # As for add_test(), the program may be a target, even one that is defined later.
      set(known "$<TARGET_EXISTS:${word}>")
      set(word "$<${known}:$<TARGET_FILE:${word}>>$<$<NOT:${known}>:${word}>")
    endif()
    if(NOT keyword MATCHES "^(NAME|GPUS|FRACTION|MEMORY|MIN_MEMORY|TIMEOUT)$")
      string(APPEND code " [======[${word}]======]")
    endif()
    if(word STREQUAL "COMMAND")
      string(APPEND code [[ ${wrapper} "--label=${label}" --]])
    endif()
    set(previous "${word}")
  endforeach()
  cmake_language(EVAL CODE "add_test(NAME \"\${arg_NAME}\" ${code})")
  set_tests_properties("${arg_NAME}" PROPERTIES SKIP_RETURN_CODE 77 ${limits})
  cmake_language(EVAL CODE
    "cmake_language(DEFER CALL _gpulock_keep_skip [======[${arg_NAME}]======])")
endfunction()

# gpulock_discover_tests(target [GPUS n] [FRACTION f | MEMORY m] [TIMEOUT seconds]
#                        [TEST_PREFIX text] [WORKING_DIRECTORY folder] [EXTRA_ARGS argument...]
#                        [MIN_MEMORY m] [PROPERTIES name value...])
# In place of gtest_discover_tests(), whose listing would wait for a GPU and fail without one.
function(gpulock_discover_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg ""
    "GPUS;FRACTION;MEMORY;MIN_MEMORY;TEST_PREFIX;WORKING_DIRECTORY" "EXTRA_ARGS;PROPERTIES")
  _gpulock_find_timeout()
  _gpulock_wrapper(gpulock_discover_tests)
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  set(program "$<TARGET_FILE:${target}>")
  set(code "")
  foreach(name target program wrapper limits arg_TEST_PREFIX arg_WORKING_DIRECTORY
      arg_EXTRA_ARGS arg_PROPERTIES)
    string(APPEND code "set(gpulock_${name} [======[${${name}}]======])\n")
  endforeach()
  string(APPEND code
    "include([======[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gpulock-discover.cmake]======])\n")

  string(MD5 call "${code}")
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${target}-${call}")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    file(GENERATE OUTPUT "${stem}-$<LOWER_CASE:$<CONFIG>>.cmake" CONTENT "${code}")
    file(WRITE "${stem}.cmake" "string(TOLOWER \"\${CTEST_CONFIGURATION_TYPE}\" gpulock_config)\n"
      "include(\"${stem}-\${gpulock_config}.cmake\")\n")
  else()
    file(GENERATE OUTPUT "${stem}.cmake" CONTENT "${code}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${stem}.cmake")
endfunction()
