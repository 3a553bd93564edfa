// SPDX-License-Identifier: MIT
#include "support/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct library library = {
#define X(call) gpulock_##call,
	LIBRARY_CALLS(X)
#undef X
};

static void *required(void *found)
{
	if (found)
		return found;
	fprintf(stderr, "%s\n", dlerror());
	abort();
}

void library_load(const char *path)
{
	void *handle = required(dlopen(path, RTLD_NOW | RTLD_LOCAL));

#define X(call) library.call = required(dlsym(handle, "gpulock_" #call));
	LIBRARY_CALLS(X)
#undef X
}
