// SPDX-License-Identifier: MIT
/* The two calls. Build with: cc minimal.c $(pkg-config --cflags --libs gpulock) */
#include <gpulock.h>
#include <stdio.h>

int main(void)
{
	struct gpulock_lock *lock;

	if (device_lock(0, &lock)) {
		fprintf(stderr, "%s\n", gpulock_message());
		return 1;
	}
	printf("device 0 (%s) is ours\n", gpulock_lock_id(lock, 0));
	device_unlock(lock);
	return 0;
}
