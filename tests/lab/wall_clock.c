// SPDX-License-Identifier: MIT
/* Linked or preloaded, this sets the wall clock ahead by the seconds that a link names. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
	const char *path = clock == CLOCK_REALTIME ? getenv("CLOCK_STEP") : NULL;
	int ret = (int)syscall(SYS_clock_gettime, clock, time), saved = errno;
	char text[32] = "";

	if (path && readlink(path, text, sizeof(text) - 1) > 0)
		time->tv_sec += strtol(text, NULL, 10);
	errno = saved;
	return ret;
}
