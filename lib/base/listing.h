/* SPDX-License-Identifier: MIT */
/* The numbered entries of a folder: processes, threads, descriptors. Nothing sets the message. */
#ifndef GPULOCK_BASE_LISTING_H
#define GPULOCK_BASE_LISTING_H

#include <dirent.h>
#include <stdbool.h>

#include "base/macros.h"

struct listing {
	int fd;
	int number; /* the current entry */
	const char *name; /* the same, as text */
	DIR *stream;
};

/* The path is relative to `at`, as for openat(). */
int gpulock_listing_open(struct listing *listing, int at, const char *format, ...)
	PRINTF_LIKE(3, 4);
bool gpulock_listing_next(struct listing *listing);
void gpulock_listing_close(struct listing *listing);

#endif
