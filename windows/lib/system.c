// SPDX-License-Identifier: MIT
/* Errors, time, threads and the environment. */
#include "system.h"

#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

struct value {
	struct value *next;
	char text[];
};

static SRWLOCK global_lock = SRWLOCK_INIT, values_lock = SRWLOCK_INIT;
static struct value *values;

int gpulock_failure_system(const char *format, ...)
{
	char doing[MESSAGE_SIZE], reason[MESSAGE_SIZE] = "";
	wchar_t wide[MESSAGE_SIZE / 4] = L"";
	DWORD code = GetLastError();
	va_list args;

	va_start(args, format);
	vsnprintf(doing, sizeof(doing), format, args);
	va_end(args);
	FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, code, 0,
		       wide, COUNT_OF(wide), NULL);
	WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, sizeof(reason), NULL, NULL);
	gpulock_say("%s: %s (error %lu)", doing, gpulock_text_trim(reason), code);
	if (code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND)
		return -ENOENT;
	return code == ERROR_ACCESS_DENIED ? -EACCES : -EIO;
}

int64_t gpulock_clock_now(void)
{
	LARGE_INTEGER ticks, rate;

	QueryPerformanceCounter(&ticks);
	QueryPerformanceFrequency(&rate);
	return ticks.QuadPart / rate.QuadPart * SECOND +
	       ticks.QuadPart % rate.QuadPart * SECOND / rate.QuadPart;
}

int64_t gpulock_clock_deadline(int64_t timeout_ms)
{
	int64_t now = gpulock_clock_now();

	if (timeout_ms < 0 || timeout_ms >= (NEVER - now) / MILLISECOND)
		return NEVER;
	return now + timeout_ms * MILLISECOND;
}

DWORD gpulock_wait_time(int64_t deadline)
{
	int64_t left = deadline - gpulock_clock_now();

	return left > 0 ? (DWORD)MIN(left / MILLISECOND + 1, INT32_MAX) : 0;
}

int gpulock_thread_start(unsigned int(__stdcall *run)(void *), void *data, HANDLE *thread)
{
	HMODULE self;

	/* The thread may outlive a FreeLibrary(). */
	GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
			   (const char *)&global_lock, &self);
	*thread = (HANDLE)_beginthreadex(NULL, 0, run, data, 0, NULL);
	return *thread ? 0 : failure_errno("cannot start a thread");
}

void gpulock_global_lock(void)
{
	AcquireSRWLockExclusive(&global_lock);
}

void gpulock_global_unlock(void)
{
	ReleaseSRWLockExclusive(&global_lock);
}

/* Callers of getenv() free nothing, so one copy of each value is kept for good. */
static char *keep(struct value *fresh)
{
	struct value *value;

	AcquireSRWLockExclusive(&values_lock);
	for (value = values; value && strcmp(value->text, fresh->text);)
		value = value->next;
	if (value) {
		free(fresh);
	} else {
		fresh->next = values;
		value = values = fresh;
	}
	ReleaseSRWLockExclusive(&values_lock);
	return value->text;
}

/* What the driver will read. getenv() has a copy, which SetEnvironmentVariable() leaves stale. */
char *gpulock_getenv(const char *name)
{
	for (DWORD size; (size = GetEnvironmentVariableA(name, NULL, 0));) {
		struct value *value = calloc(1, sizeof(*value) + size);

		/* No variable accepts this, whereas NULL would lift a mask. */
		if (!value)
			return "(out of memory)";
		if (GetEnvironmentVariableA(name, value->text, size) == size - 1)
			return keep(value);
		free(value);
	}
	return NULL;
}
