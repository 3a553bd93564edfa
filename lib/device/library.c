// SPDX-License-Identifier: MIT
#include "device/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void gpulock_library_bind(void *library, const struct symbol *symbols, size_t count,
			  void *functions)
{
	for (size_t i = 0; i < count; i++) {
		void *address = dlsym(library, symbols[i].name);

		memcpy((char *)functions + symbols[i].offset, &address, sizeof(address));
	}
}

void gpulock_library_path(void *library, const char *name, char *path, size_t size)
{
	Dl_info info;
	char *real;

	path[0] = '\0';
	if (!dladdr(dlsym(library, name), &info))
		return;
	real = realpath(info.dli_fname, NULL);
	snprintf(path, size, "%s", real ? real : info.dli_fname);
	free(real);
}

bool gpulock_library_exists(const char *soname)
{
	void *library = dlopen(soname, RTLD_LAZY);

	if (library)
		dlclose(library);
	return library;
}
