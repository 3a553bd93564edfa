// SPDX-License-Identifier: MIT
// A scoped GPU lock for C++11 and later. Failures throw gpulock::Error.
//
//	gpulock::Lock lock(0);
//	gpulock::Lock pair(gpulock::Request().count(2).timeout(std::chrono::minutes(30)));
#ifndef GPULOCK_HPP
#define GPULOCK_HPP

#include <cerrno>
#include <chrono>
#include <memory>
#include <string>
#include <system_error>

#include "gpulock.h"

namespace gpulock
{

// code() is the errno, and what() starts with the library's message.
class Error : public std::system_error
{
public:
	explicit Error(int result)
	    : std::system_error(-result, std::generic_category(), gpulock_message())
	{
	}
};

namespace detail
{

inline int check(int result)
{
	if (result < 0)
		throw Error(result);
	return result;
}

struct Free {
	void operator()(gpulock_request *request) const noexcept
	{
		gpulock_request_free(request);
	}
	void operator()(gpulock_lock *lock) const noexcept
	{
		gpulock_release(lock);
	}
};

} // namespace detail

// Any one device, exclusively and with no timeout, until a setter says otherwise.
// gpulock_request_new(3) describes the setters; get() reaches the others.
class Request
{
public:
	Request()
	{
		gpulock_request *request = nullptr;

		detail::check(gpulock_request_new(&request));
		request_.reset(request);
	}

	Request &devices(const std::string &list)
	{
		return checked(gpulock_request_set_devices(get(), list.c_str()));
	}
	Request &count(int count)
	{
		return checked(gpulock_request_set_count(get(), count));
	}
	Request &name(const std::string &name)
	{
		return checked(gpulock_request_set_name(get(), name.c_str()));
	}
	Request &shared()
	{
		return checked(gpulock_request_set_shared(get()));
	}
	Request &fraction(uint32_t numerator, uint32_t denominator)
	{
		return checked(gpulock_request_set_fraction(get(), numerator, denominator));
	}
	Request &memory(uint64_t bytes)
	{
		return checked(gpulock_request_set_memory(get(), bytes));
	}
	// As elsewhere in C++, a time that has already run out means not to wait.
	Request &timeout(std::chrono::milliseconds time)
	{
		return checked(
			gpulock_request_set_timeout(get(), time.count() > 0 ? time.count() : 0));
	}
	Request &label(const std::string &label)
	{
		return checked(gpulock_request_set_label(get(), label.c_str()));
	}
	// GPULOCK_NICE, GPULOCK_PACK and the rest. They replace any that were set before.
	Request &flags(unsigned int flags)
	{
		return checked(gpulock_request_set_flags(get(), flags));
	}

	gpulock_request *get() const noexcept
	{
		return request_.get();
	}

private:
	Request &checked(int result)
	{
		detail::check(result);
		return *this;
	}

	std::unique_ptr<gpulock_request, detail::Free> request_;
};

// Holds a lock until it is destroyed. It can be moved, to another thread too, but not copied.
class Lock
{
public:
	Lock() noexcept = default;
	explicit Lock(const Request &request)
	{
		detail::check(acquire(request));
	}
	explicit Lock(int device) : Lock(Request().devices(std::to_string(device)))
	{
	}

	// Gives an empty lock, not an exception, if the request's time runs out.
	static Lock attempt(const Request &request)
	{
		Lock lock;
		int result = lock.acquire(request);

		if (result != -EBUSY && result != -ETIMEDOUT)
			detail::check(result);
		return lock;
	}

	// Unlike the destructor, reports a failure. The lock is free and empty either way.
	void unlock()
	{
		detail::check(gpulock_release(lock_.release()));
	}

	explicit operator bool() const noexcept
	{
		return lock_ != nullptr;
	}
	int count() const noexcept
	{
		return lock_ ? gpulock_lock_count(get()) : 0;
	}
	int ordinal(int index = 0) const
	{
		return detail::check(gpulock_lock_ordinal(get(), index));
	}
	// Empty past the end.
	std::string id(int index = 0) const
	{
		const char *id = gpulock_lock_id(get(), index);

		return id ? id : "";
	}
	gpulock_lock *get() const noexcept
	{
		return lock_.get();
	}

private:
	int acquire(const Request &request) noexcept
	{
		gpulock_lock *lock = nullptr;
		int result = gpulock_acquire(request.get(), &lock);

		lock_.reset(lock);
		return result;
	}

	std::unique_ptr<gpulock_lock, detail::Free> lock_;
};

} // namespace gpulock

#endif
