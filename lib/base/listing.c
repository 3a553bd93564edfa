// SPDX-License-Identifier: MIT
#include "base/listing.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

int gpulock_listing_open(struct listing *listing, int at, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	listing->fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	listing->at = listing->length = 0;
	return listing->fd < 0 ? negative_errno() : 0;
}

/* Not readdir(): setting that up costs three more system calls for every process. */
static const char *next_name(struct listing *listing)
{
	const struct entry {
		uint64_t inode, offset;
		unsigned short length;
		unsigned char type;
		char name[];
	} * entry;

	if (listing->at == listing->length) {
		listing->at = 0;
		listing->length = syscall(SYS_getdents64, listing->fd, listing->entries,
					  sizeof(listing->entries));
	}
	if (listing->length <= 0)
		return NULL;
	entry = (const void *)((const char *)listing->entries + listing->at);
	listing->at += entry->length;
	return entry->name;
}

bool gpulock_listing_next(struct listing *listing)
{
	while ((listing->name = next_name(listing))) {
		const char *rest = listing->name;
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
	close(listing->fd);
}
