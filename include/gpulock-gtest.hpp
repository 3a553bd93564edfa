// SPDX-License-Identifier: MIT
// GoogleTest tests that take turns on a GPU, and skip where there is none. Needs GoogleTest 1.10.
//
//	using Kernels = gpulock::Test;
//	TEST_F(Kernels, Add) { ... device 0 is ours ... }
#ifndef GPULOCK_GTEST_HPP
#define GPULOCK_GTEST_HPP

#include <climits>
#include <cstdlib>
#include <cstring>
#include <gtest/gtest.h>

#include "gpulock.hpp"

namespace gpulock
{

// The lock is held from SetUp() until after a derived fixture's members are destroyed. A fixture
// with a SetUp() of its own calls this one first, and returns if lock() is empty.
class Test : public ::testing::Test
{
public:
	~Test() override
	{
		if (token_set_)
			SetToken(outer_token_.c_str());
	}

protected:
	// Override to ask for something other than device 0, which CUDA uses unless told otherwise.
	virtual void Describe(Request &request)
	{
		request.devices("0");
	}

	// Not in SetUpTestSuite() or an Environment, where GoogleTest misreports a skip.
	void SetUp() override
	{
		// The probe can take seconds, so it is asked only once.
		static const int verdict = gpulock_probe(1, nullptr);
		static const std::string reason = gpulock_message();
		Request request;

		if (verdict == -ENODEV)
			GTEST_SKIP() << reason;
		if (verdict)
			GTEST_FAIL() << reason;
		Describe(request);
		try {
			lock_ = Lock(request);
			ShareWithChildren();
			if (const char *warning = gpulock_lock_warning(lock_.get()))
				GTEST_LOG_(WARNING) << "gpulock: " << warning;
		} catch (const Error &error) {
			// No machine has so many GPUs, so this asks only whether a skip is allowed.
			if (error.code().value() == ENODEV &&
			    gpulock_probe(INT_MAX, nullptr) == -ENODEV)
				GTEST_SKIP() << error.what();
			GTEST_FAIL() << error.what();
		}
	}

	const Lock &lock() const
	{
		return lock_;
	}

private:
	// An empty token unsets the variable.
	static bool SetToken(const char *token)
	{
#ifdef _WIN32
		return !_putenv_s("GPULOCK_TOKEN", token);
#else
		return !(*token ? setenv("GPULOCK_TOKEN", token, 1) : unsetenv("GPULOCK_TOKEN"));
#endif
	}

	// A death test may run SetUp() again in a child, which must nest and not wait for us. It
	// gets the token but not the mask, so that its ordinals are ours.
	void ShareWithChildren()
	{
		static const char prefix[] = "GPULOCK_TOKEN=";
		const char *outer = getenv("GPULOCK_TOKEN");
		const char *const *change = nullptr;

		outer_token_ = outer ? outer : "";
		detail::check(gpulock_lock_environment(lock_.get(), &change));
		for (; *change; change++)
			if (!strncmp(*change, prefix, strlen(prefix)))
				token_set_ = SetToken(*change + strlen(prefix));
	}

	Lock lock_;
	std::string outer_token_;
	bool token_set_ = false;
};

} // namespace gpulock

#endif
