# SPDX-License-Identifier: MIT
# For add_subdirectory() and FetchContent: the targets and functions that find_package() gives.
# The library is static unless BUILD_SHARED_LIBS is on. Installing and testing are the Makefile's.
cmake_minimum_required(VERSION 3.20)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
  message(FATAL_ERROR "Building here would overwrite the Makefile: give -B and another folder")
endif()
project(gpulock C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(map "${PROJECT_SOURCE_DIR}/lib/libgpulock.map")

# The command calls more than the library exports, so both are made from these.
add_library(gpulock_objects OBJECT)
add_library(gpulock_library $<TARGET_OBJECTS:gpulock_objects>)
add_executable(gpulock_command)
add_library(gpulock::gpulock ALIAS gpulock_library)
add_executable(gpulock::command ALIAS gpulock_command)

if(WIN32)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS windows/shared-sources "${map}")
  file(GLOB library CONFIGURE_DEPENDS windows/lib/*.c)
  file(GLOB command CONFIGURE_DEPENDS windows/command/*.c)
  file(STRINGS windows/shared-sources shared_library REGEX "^lib/")
  file(STRINGS windows/shared-sources shared_command REGEX "^tools/")
  list(APPEND library ${shared_library})
  list(APPEND command ${shared_command})
  set(system_libraries advapi32)
  target_include_directories(gpulock_objects PUBLIC windows/compat)
  target_compile_options(gpulock_objects PUBLIC
    "$<IF:$<BOOL:${MSVC}>,/FI,-include>${PROJECT_SOURCE_DIR}/windows/compat/compat.h")
  if(BUILD_SHARED_LIBS)
    file(STRINGS "${map}" exports REGEX "^\t[a-z_0-9]+;$")
    string(REGEX REPLACE "[\\;]+" "\n" exports "EXPORTS;${exports}")
    file(CONFIGURE OUTPUT libgpulock.def CONTENT "${exports}")
    target_sources(gpulock_library PRIVATE "${PROJECT_BINARY_DIR}/libgpulock.def")
    target_link_options(gpulock_library PRIVATE $<$<C_COMPILER_ID:GNU>:-static-libgcc>)
  endif()
else()
  file(GLOB_RECURSE library CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" lib/*.c)
  file(GLOB_RECURSE command CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" tools/*.c)
  list(FILTER command EXCLUDE REGEX "^tools/(hook|top)/")
  set(system_libraries -pthread ${CMAKE_DL_LIBS})
  target_link_libraries(gpulock_command PRIVATE rt)
  target_compile_definitions(gpulock_objects PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)
  target_compile_options(gpulock_objects PUBLIC -pthread)
  target_link_options(gpulock_library PRIVATE "LINKER:--version-script=${map},-z,nodelete")
  set_target_properties(gpulock_library PROPERTIES SOVERSION 1)

  # The hook of `run --lazy`, as in tools/hook/rules.mk. The command finds it beside itself.
  include(CheckSymbolExists)
  check_symbol_exists(__GLIBC__ limits.h GPULOCK_HAS_GLIBC)
  if(GPULOCK_HAS_GLIBC)
    add_library(gpulock_hook MODULE
      tools/hook/hook.c lib/api/lazy.c lib/base/clock.c lib/base/error.c lib/base/text.c)
    target_include_directories(gpulock_hook PRIVATE include lib tools)
    target_compile_definitions(gpulock_hook PRIVATE _GNU_SOURCE _Thread_local=)
    target_compile_options(gpulock_hook PRIVATE -ffunction-sections -fno-sanitize=all)
    target_link_options(gpulock_hook PRIVATE -fno-sanitize=all
      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/tools/hook/hook.map,--gc-sections,-z,defs,-z,nodelete")
    set_target_properties(gpulock_hook PROPERTIES OUTPUT_NAME gpulock-hook
      LIBRARY_OUTPUT_DIRECTORY "$<TARGET_FILE_DIR:gpulock_command>")
    add_dependencies(gpulock_command gpulock_hook)
  endif()
endif()

target_sources(gpulock_objects PRIVATE ${library})
target_include_directories(gpulock_objects PUBLIC include lib tools)

target_include_directories(gpulock_library INTERFACE include)
target_link_libraries(gpulock_library PRIVATE ${system_libraries})
set_target_properties(gpulock_library PROPERTIES PREFIX lib OUTPUT_NAME gpulock)

target_sources(gpulock_command PRIVATE ${command})
target_link_libraries(gpulock_command PRIVATE gpulock_objects ${system_libraries})
# A test cannot depend on a target, so this is built even if the folder is left out of "all".
set_target_properties(gpulock_command PROPERTIES OUTPUT_NAME gpulock EXCLUDE_FROM_ALL FALSE)

set_property(GLOBAL PROPERTY _gpulock_command
  ${CMAKE_CROSSCOMPILING_EMULATOR} "$<TARGET_FILE:gpulock_command>")
include(bindings/cmake/gpulock-tests.cmake)
