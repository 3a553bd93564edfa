# test_cmake_timeouts.sh keeps these tests in the queue for longer than their limits.
cmake_minimum_required(VERSION 3.20)
project(timeouts NONE)
enable_testing()
find_package(gpulock REQUIRED)

gpulock_add_test(NAME healthy TIMEOUT 3 COMMAND true FRACTION 1/8)
gpulock_add_test(NAME hung COMMAND sleep 1000 TIMEOUT 0.5 FRACTION 1/8)

add_executable(program IMPORTED)
set_property(TARGET program PROPERTY IMPORTED_LOCATION "${CMAKE_CURRENT_SOURCE_DIR}/program.sh")
gpulock_discover_tests(program FRACTION 1/8 TEST_PREFIX keyword: TIMEOUT 3)
gpulock_discover_tests(program FRACTION 1/8 TEST_PREFIX property: PROPERTIES TIMEOUT 3 LABELS gpu)
