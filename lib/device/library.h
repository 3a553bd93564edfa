/* SPDX-License-Identifier: MIT */
/* A vendor's library, loaded at run time into a struct of function pointers. */
#ifndef GPULOCK_DEVICE_LIBRARY_H
#define GPULOCK_DEVICE_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

struct symbol {
	const char *name;
	size_t offset; /* of its pointer in the struct */
};

/* Sets each pointer in `functions`, to NULL if the library lacks it. */
void gpulock_library_bind(void *library, const struct symbol *symbols, size_t count,
			  void *functions);

/* Where the file that defines `name` really is; empty if unknown. */
void gpulock_library_path(void *library, const char *name, char *path, size_t size);

/* Would dlopen() find it? */
bool gpulock_library_exists(const char *soname);

#endif
