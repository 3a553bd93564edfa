// SPDX-License-Identifier: MIT
#include "monitor/listing.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

int gpulock_listing_open(struct listing *listing, int at, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	int error;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	*listing = (struct listing){ .fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	if (listing->fd < 0)
		return negative_errno();
	listing->dir = fdopendir(listing->fd);
	if (listing->dir)
		return 0;
	error = negative_errno();
	close(listing->fd);
	return error;
}

bool gpulock_listing_next(struct listing *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing->dir));) {
		const char *rest = entry->d_name;
		uint64_t number;

		if (gpulock_text_number(&rest, 10, INT_MAX, &number) && !*rest) {
			listing->number = (int)number;
			listing->name = entry->d_name;
			return true;
		}
	}
	return false;
}

void gpulock_listing_close(struct listing *listing)
{
	closedir(listing->dir);
}
