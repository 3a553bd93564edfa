# SPDX-License-Identifier: MIT
# Tests that run under `gpulock run`. It does the skipping too, because a program linked with
# -lcuda cannot even load on a machine without the driver.

# Checks the caller's arg_* variables, and turns them into the list `wrapper`.
function(_gpulock_wrapper caller)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${caller}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${caller}: ${arg_KEYWORDS_MISSING_VALUES} needs a value")
  elseif(DEFINED arg_FRACTION AND DEFINED arg_MEMORY)
    message(FATAL_ERROR "${caller}: give FRACTION or MEMORY, not both")
  endif()
  get_property(wrapper GLOBAL PROPERTY _gpulock_command)
  list(APPEND wrapper run --skip-no-gpu)
  set(keywords GPUS FRACTION MEMORY)
  set(options --gpus --fraction --mem)
  foreach(keyword option IN ZIP_LISTS keywords options)
    if(DEFINED arg_${keyword})
      list(APPEND wrapper "${option}=${arg_${keyword}}")
    endif()
  endforeach()
  set(wrapper "${wrapper}" PARENT_SCOPE)
endfunction()

# gpulock_add_test(NAME name COMMAND program [argument...] [GPUS n] [FRACTION f | MEMORY m]
#                  [WORKING_DIRECTORY folder] [CONFIGURATIONS name...])
function(gpulock_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg ""
    "NAME;GPUS;FRACTION;MEMORY;WORKING_DIRECTORY" "COMMAND;CONFIGURATIONS")
  _gpulock_wrapper(gpulock_add_test)
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND)
    message(FATAL_ERROR "gpulock_add_test: NAME and COMMAND are required")
  endif()

  # Word by word, because a list would not keep empty arguments or odd brackets whole.
  set(code "")
  set(previous "")
  string(SUBSTRING "${arg_NAME}" 0 200 label)
  math(EXPR last "${ARGC} - 1")
  foreach(i RANGE ${last})
    set(word "${ARGV${i}}")
    if(word MATCHES "^(NAME|COMMAND|GPUS|FRACTION|MEMORY|WORKING_DIRECTORY|CONFIGURATIONS)$")
      set(keyword "${word}")
    elseif(previous STREQUAL "COMMAND" AND word MATCHES "^[A-Za-z0-9_.:+-]+$")
      # As for add_test(), the program may be a target, even one that is defined later.
      set(known "$<TARGET_EXISTS:${word}>")
      set(word "$<${known}:$<TARGET_FILE:${word}>>$<$<NOT:${known}>:${word}>")
    endif()
    if(NOT keyword MATCHES "^(NAME|GPUS|FRACTION|MEMORY)$")
      string(APPEND code " [======[${word}]======]")
    endif()
    if(word STREQUAL "COMMAND")
      string(APPEND code [[ ${wrapper} "--label=${label}" --]])
    endif()
    set(previous "${word}")
  endforeach()
  cmake_language(EVAL CODE "add_test(NAME \"\${arg_NAME}\" ${code})")
  set_tests_properties("${arg_NAME}" PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# gpulock_discover_tests(target [GPUS n] [FRACTION f | MEMORY m] [TEST_PREFIX text]
#                        [WORKING_DIRECTORY folder] [EXTRA_ARGS argument...]
#                        [PROPERTIES name value...])
# In place of gtest_discover_tests(), whose listing would wait for a GPU and fail without one.
function(gpulock_discover_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg ""
    "GPUS;FRACTION;MEMORY;TEST_PREFIX;WORKING_DIRECTORY" "EXTRA_ARGS;PROPERTIES")
  _gpulock_wrapper(gpulock_discover_tests)
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  set(program "$<TARGET_FILE:${target}>")
  set(code "")
  foreach(name target program wrapper arg_TEST_PREFIX arg_WORKING_DIRECTORY arg_EXTRA_ARGS
      arg_PROPERTIES)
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
