// SPDX-License-Identifier: MIT
/* Takes device 1 or, given arguments, lists a test as GoogleTest would and shows them. */
#include <gpulock.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	const char *ids = getenv("GPULOCK_IDS");
	struct gpulock_lock *lock;

	(void)argv;
	if (argc > 1)
		return printf("Listed.\n  Test\ngiven %s.\n", ids ? ids : "nothing") < 0;
	if (device_lock(1, &lock))
		return 1;
	printf("locked %s.\n", gpulock_lock_id(lock, 0));
	return device_unlock(lock);
}
