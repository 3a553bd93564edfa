// SPDX-License-Identifier: MIT
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "gpulock.h"

static _Thread_local char message[MESSAGE_SIZE];

const char *gpulock_message(void)
{
	return message;
}

void gpulock_say(const char *format, ...)
{
	char raw[2 * MESSAGE_SIZE];
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	gpulock_text_clean(message, sizeof(message), raw);
	errno = saved;
}

void gpulock_say_errno(const char *format, ...)
{
	char raw[MESSAGE_SIZE];
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	gpulock_say("%s: %s%s", raw, strerror(saved),
		    saved == EMFILE ? "; raise the limit (ulimit -n)" : "");
	errno = saved;
}
