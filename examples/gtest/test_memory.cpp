// SPDX-License-Identifier: MIT
// Any number of copies of this suite can run at once on one GPU.
// Build with: c++ test_memory.cpp $(pkg-config --cflags --libs gpulock gtest_main) -lcuda
#include <gpulock-gtest.hpp>

#include "../workload.h"

using Memory = gpulock::Test;

TEST_F(Memory, MostOfItIsFree)
{
	EXPECT_EQ(fill_device(0), CUDA_SUCCESS);
}

class MemoryDeathTest : public gpulock::Test
{
	void Describe(gpulock::Request &request) override
	{
		request.count(1).label("a death test, on any one GPU");
	}
};

TEST_F(MemoryDeathTest, ChildHasTheDevice)
{
	// CUDA does not survive fork(), so the child has to start the program again.
	::testing::GTEST_FLAG(death_test_style) = "threadsafe";
	EXPECT_EXIT(exit(fill_device(lock().ordinal())), ::testing::ExitedWithCode(0), "");
}
