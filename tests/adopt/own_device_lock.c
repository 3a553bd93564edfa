// SPDX-License-Identifier: MIT
/* An application with a device_lock() of its own, which cannot include our header as it is. */
#define device_lock unused_device_lock
#include <gpulock.h>
#undef device_lock

int device_lock(void);

static int calls;

int device_lock(void)
{
	return ++calls;
}

int main(void)
{
	struct gpulock_request *request;
	struct gpulock_lock *lock;

	if (gpulock_request_new(&request) || gpulock_acquire(request, &lock) ||
	    gpulock_release(lock))
		return 1;
	gpulock_request_free(request);
	return device_lock() != 1;
}
