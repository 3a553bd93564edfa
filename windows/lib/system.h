/* SPDX-License-Identifier: MIT */
/* What the rest of the back end asks of Windows in more than one place. */
#ifndef GPULOCK_WINDOWS_SYSTEM_H
#define GPULOCK_WINDOWS_SYSTEM_H

#include <stdint.h>
#include <windows.h>

#include "base/error.h"

/* Sets the message, followed by the text of GetLastError(). Returns a negative errno. */
int gpulock_failure_system(const char *format, ...) PRINTF_LIKE(1, 2);

/* The time to give a wait that is to end at `deadline`. It may end earlier. */
DWORD gpulock_wait_time(int64_t deadline);

int gpulock_thread_start(unsigned int(__stdcall *run)(void *), void *data, HANDLE *thread);

#endif
