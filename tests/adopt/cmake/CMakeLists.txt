# test_cmake_functions.sh reads what becomes of these tests. CALL is one more line, for refusals.
cmake_minimum_required(VERSION 3.20)
project(functions NONE)
enable_testing()

find_package(gpulock 1 REQUIRED)
find_package(gpulock 0.9...<2 REQUIRED)
cmake_language(EVAL CODE "${CALL}")

gpulock_add_test(NAME words COMMAND printf "<%s>" "a b" "" "c;d" "]]" "\${e}" MEMORY 1G)
gpulock_add_test(NAME keyword COMMAND echo TIMEOUT 60 TIMEOUT x TIMEOUT 60 GPUS 1)
gpulock_add_test(NAME no_keyword COMMAND echo TIMEOUT 1 y TIMEOUT)
gpulock_add_test(NAME pair COMMAND printenv GPULOCK_IDS MIN_MEMORY 8G GPUS 2)
gpulock_add_test(NAME share COMMAND gpulock::command status --json FRACTION 1/4)
gpulock_add_test(NAME folder COMMAND pwd WORKING_DIRECTORY /)
gpulock_add_test(NAME too_many COMMAND true GPUS 3)
gpulock_add_test(NAME too_big COMMAND true MEMORY 9G)
gpulock_add_test(NAME too_small COMMAND true MIN_MEMORY 9G)
gpulock_add_test(NAME failing COMMAND false)
gpulock_add_test(NAME later COMMAND listed)

add_executable(listed IMPORTED)
set_target_properties(listed PROPERTIES IMPORTED_LOCATION "${CMAKE_CURRENT_SOURCE_DIR}/listed.sh")
gpulock_discover_tests(listed GPUS 2 TEST_PREFIX gpu: EXTRA_ARGS --extra
  PROPERTIES TIMEOUT 60 ENVIRONMENT WHERE=here)
