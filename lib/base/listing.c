// SPDX-License-Identifier: MIT
#include "base/listing.h"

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
	int ret;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	listing->fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	listing->stream = listing->fd < 0 ? NULL : fdopendir(listing->fd);
	if (listing->stream)
		return 0;
	ret = negative_errno();
	if (listing->fd >= 0)
		close(listing->fd);
	return ret;
}

bool gpulock_listing_next(struct listing *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing->stream));) {
		const char *rest = listing->name = entry->d_name;
		uint64_t number;

		if (gpulock_text_number(&rest, 10, INT_MAX, &number) && !*rest) {
			listing->number = (int)number;
			return true;
		}
	}
	return false;
}

void gpulock_listing_close(struct listing *listing)
{
	closedir(listing->stream);
}
