// SPDX-License-Identifier: MIT
#include "bench/cost.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/procfs.h"
#include "base/text.h"

static double nanoseconds(struct timeval time)
{
	return (double)(time.tv_sec * SECOND + time.tv_usec * MICROSECOND);
}

struct cost cost_of(const char *const argv[])
{
	int64_t started = gpulock_clock_now();
	struct rusage usage;
	int status;

	if (wait4(start(argv, -1), &status, 0, &usage) < 0 || status)
		die("'%s %s' failed", argv[0], argv[1]);
	return (struct cost){ (double)(gpulock_clock_now() - started),
			      nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
			      (double)usage.ru_maxrss * 1024 / 1e6 };
}

int64_t cpu_time(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	must(!clock_getcpuclockid(pid, &clock) && !clock_gettime(clock, &time));
	return time.tv_sec * SECOND + time.tv_nsec;
}

static double status_number(pid_t pid, const char *field)
{
	char path[32], text[8192];
	const char *value;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	gpulock_read_file(AT_FDCWD, path, text, sizeof(text));
	value = gpulock_text_field(text, field);
	must(value);
	return strtod(value, NULL);
}

double wake_ups(pid_t pid)
{
	return status_number(pid, "voluntary_ctxt_switches:");
}

double megabytes_resident(pid_t pid)
{
	return status_number(pid, "VmRSS:") * 1024 / 1e6;
}
