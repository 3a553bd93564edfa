// SPDX-License-Identifier: MIT
// The C++ guard and the GoogleTest fixture, on the declared devices a and b.
#include <gpulock-gtest.hpp>

using Fixture = gpulock::Test;

TEST_F(Fixture, HoldsDeviceZero)
{
	EXPECT_EQ(lock().id(), "a");
	EXPECT_EQ(gpulock::Lock(gpulock::Request()).id(), "b");
}

// A death test sets the fixture up again in a child, which must not wait for its parent.
TEST_F(Fixture, FailsADeathTestAtOnce)
{
	EXPECT_EXIT(_exit(40), testing::ExitedWithCode(1), "");
}

TEST(Guard, ThrowsTheSameErrorsAsOnLinux)
{
	gpulock::Lock first(0);

	EXPECT_STREQ(getenv("GPULOCK_TOKEN"), nullptr);
	try {
		gpulock::Lock second(0);
		FAIL();
	} catch (const gpulock::Error &error) {
		EXPECT_EQ(error.code(), std::errc::resource_deadlock_would_occur);
	}
}

int main(int argc, char **argv)
{
	testing::InitGoogleTest(&argc, argv);
	return RUN_ALL_TESTS();
}
