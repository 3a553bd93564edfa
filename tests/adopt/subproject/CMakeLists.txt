# A project that builds gpulock itself, from the folder SOURCE, by the ROUTE that it is given.
cmake_minimum_required(VERSION 3.20)
project(subproject C)
enable_testing()

if(ROUTE STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(gpulock SOURCE_DIR "${SOURCE}")
  FetchContent_MakeAvailable(gpulock)
else()
  add_subdirectory("${SOURCE}" "from source" EXCLUDE_FROM_ALL)
endif()

add_executable(locker locker.c)
target_link_libraries(locker gpulock::gpulock)
add_test(NAME library COMMAND locker)
add_test(NAME command COMMAND gpulock::command --version)
gpulock_add_test(NAME wrapped COMMAND locker print GPUS 2 TIMEOUT 120)
gpulock_add_test(NAME too_many COMMAND locker GPUS 3)

if(NOT CMAKE_CROSSCOMPILING)
  gpulock_discover_tests(locker EXTRA_ARGS print)
endif()
