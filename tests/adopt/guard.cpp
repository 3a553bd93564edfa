// SPDX-License-Identifier: MIT
// The C++ guard and the GoogleTest fixture, on the declared devices a:7G and b:7G.
#include <gpulock-gtest.hpp>
#include <type_traits>

using gpulock::Lock;
using gpulock::Request;
using std::chrono::milliseconds;

static_assert(!std::is_copy_constructible<Lock>::value, "no copies");
static_assert(!std::is_copy_assignable<Lock>::value, "no copies");
static_assert(std::is_nothrow_move_constructible<Lock>::value, "moves");
static_assert(std::is_nothrow_move_assignable<Lock>::value, "moves");

static bool is_free(const char *device)
{
	return bool(Lock::attempt(Request().devices(device).timeout(milliseconds(0))));
}

TEST(Guard, HoldsUntilUnwound)
{
	try {
		Lock first(1);

		EXPECT_EQ(first.id(), "b");
		EXPECT_EQ(first.ordinal(), 1);
		EXPECT_FALSE(is_free("b"));
		Lock second(1);
		FAIL();
	} catch (const gpulock::Error &error) {
		EXPECT_EQ(error.code(), std::errc::resource_deadlock_would_occur);
		EXPECT_TRUE(strstr(error.what(), "its own lock")) << error.what();
	}
	EXPECT_TRUE(is_free("b"));
}

TEST(Guard, MovesAndUnlocks)
{
	Lock kept(0);

	{
		Lock moved(1);

		kept = std::move(moved);
	}
	EXPECT_TRUE(is_free("a"));
	EXPECT_FALSE(is_free("b"));
	kept.unlock();
	kept.unlock();
	EXPECT_TRUE(is_free("b"));
	EXPECT_EQ(kept.count(), 0);
	EXPECT_EQ(kept.id(), "");
}

TEST(Guard, AttemptHidesOnlyContention)
{
	Lock half(Request().count(GPULOCK_ALL).fraction(1, 2));

	EXPECT_EQ(half.count(), 2);
	EXPECT_TRUE(Lock::attempt(Request().shared()));
	EXPECT_FALSE(Lock::attempt(Request().memory(4ULL << 30).timeout(milliseconds(1))));
	EXPECT_FALSE(Lock::attempt(Request().timeout(milliseconds(-1))));
	EXPECT_EQ(Lock(Request().name("cache")).id(), "cache");
	EXPECT_THROW(Lock::attempt(Request().count(3)), gpulock::Error);
	EXPECT_THROW(Request().name("no/name"), gpulock::Error);
}

// Notes the status as the wait begins, and ends the wait.
static int note_status(void *status, int64_t, int, const char *)
{
	char *json = nullptr;

	if (!gpulock_status_json(&json))
		*static_cast<std::string *>(status) = json;
	free(json);
	return 1;
}

TEST(Guard, FlagsReplaceEarlierOnes)
{
	Lock holder(Request().devices("a").flags(GPULOCK_ANY_THREAD));
	Request request;
	std::string status;

	request.devices("a").flags(GPULOCK_NICE);
	ASSERT_EQ(gpulock_request_set_progress(request.get(), note_status, &status), 0);
	EXPECT_THROW(Lock{ request }, gpulock::Error);
	EXPECT_TRUE(strstr(status.c_str(), "\"nice\": true")) << status;
	EXPECT_THROW(Lock{ request.flags(GPULOCK_PACK) }, gpulock::Error);
	EXPECT_TRUE(strstr(status.c_str(), "\"nice\": false")) << status;
	EXPECT_THROW(request.flags(GPULOCK_PACK | GPULOCK_SPREAD), gpulock::Error);
}

// The parameter is an option of the request, and its value.
using Option = std::pair<const char *, const char *>;

class FixtureDeathTest : public gpulock::Test, public testing::WithParamInterface<Option>
{
	void Describe(Request &request) override
	{
		request.devices("b");
		ASSERT_EQ(gpulock_request_parse(request.get(), GetParam().first, GetParam().second),
			  0);
	}
};

TEST_P(FixtureDeathTest, NestsInEitherStyle)
{
	for (const char *style : { "fast", "threadsafe" }) {
		testing::GTEST_FLAG(death_test_style) = style;
		EXPECT_EXIT(_exit(lock().ordinal() + 40), testing::ExitedWithCode(41), "");
	}
}

INSTANTIATE_TEST_SUITE_P(Shares, FixtureDeathTest,
			 testing::Values(Option("gpus", "1"), Option("fraction", "2/3"),
					 Option("mem", "5000M")));

class TooMany : public gpulock::Test
{
	void Describe(Request &request) override
	{
		request.count(3);
	}
};

TEST_F(TooMany, NeverRuns)
{
	FAIL() << "ran without its GPUs";
}

// Death tests run first.
TEST(Fixture, LeavesNothingBehind)
{
	EXPECT_STREQ(getenv("GPULOCK_TOKEN"), nullptr);
	EXPECT_TRUE(is_free("a,b"));
}
