# cmake -S . -B build && cmake --build build && ctest --test-dir build -j 8
cmake_minimum_required(VERSION 3.20)
project(example C CXX)
enable_testing()

find_package(gpulock 1.0 REQUIRED)
find_package(CUDAToolkit REQUIRED)
find_package(GTest REQUIRED)

add_executable(fill fill.c)
target_link_libraries(fill CUDA::cuda_driver)
gpulock_add_test(NAME alone COMMAND fill)
gpulock_add_test(NAME shared COMMAND fill FRACTION 2/3)

add_executable(test_memory ../gtest/test_memory.cpp)
target_link_libraries(test_memory gpulock::gpulock GTest::gtest_main CUDA::cuda_driver)
gpulock_discover_tests(test_memory)
