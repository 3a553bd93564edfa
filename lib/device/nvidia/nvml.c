// SPDX-License-Identifier: MIT
#include "device/nvidia/nvml.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"
#include "device/library.h"

static const struct symbol symbols[] = {
#define X(member, symbol, parameters) { #symbol, offsetof(struct nvml, member) },
	NVML_FUNCTIONS(X)
#undef X
};

/* Not nvmlErrorString(), which in the stub is a page of warnings. */
static const char *explain(int code)
{
	switch (code) {
	case NVML_NO_PERMISSION:
	case NVML_BLOCKED:
		return "this process may not open the GPU";
	case NVML_NO_DRIVER:
	case NVML_NO_LIBRARY:
		return "the driver is not loaded";
	case NVML_GPU_LOST:
		return "a GPU has fallen off the bus; reset it or reboot";
	case NVML_MISMATCH:
		return "the library and the kernel module differ in version; reboot after an "
		       "upgrade";
	case NVML_NO_GPU:
		return "there is no GPU";
	default:
		return "see what nvidia-smi says";
	}
}

int gpulock_nvml_failure(const char *doing, int code)
{
	return failure(EIO, "NVML error %d while %s: %s", code, doing, explain(code));
}

static int open_library(struct nvml *nvml)
{
	void *library = dlopen(NVML_LIBRARY, RTLD_LAZY);
	char path[1024];

	if (!library)
		return failure(ENOENT, "%s", dlerror());
	gpulock_library_bind(library, symbols, COUNT_OF(symbols), nvml);
	gpulock_library_path(library, "nvmlInit_v2", path, sizeof(path));
	/* Initialising the stub prints a warning on stdout, and runs lsof. */
	if (strstr(path, "/stubs/"))
		return failure(ENOENT, "%s is the toolkit's stub", path);
	if (!nvml->init || !nvml->count || !nvml->by_index || !nvml->uuid)
		return failure(ENOENT, NVML_LIBRARY " lacks the functions that identify a GPU");
	nvml->wide_processes = dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
			       !dlsym(library, "nvmlDeviceGetRunningProcessDetailList");
	return 0;
}

int gpulock_nvml_open(struct nvml *nvml)
{
	int error = open_library(nvml), code;

	if (error)
		return error;
	code = nvml->init();
	if (code == NVML_OK)
		return 0;
	error = gpulock_nvml_failure("starting", code);
	if (code == NVML_NO_DRIVER || code == NVML_NO_LIBRARY)
		return -ENOENT;
	return code == NVML_NO_GPU ? -ENODEV : error;
}

bool gpulock_nvml_read_fields(const struct nvml *nvml, nvml_device handle,
			      struct nvml_field *fields, int count, unsigned long long *sum)
{
	bool known = false;

	*sum = 0;
	if (!nvml->fields || nvml->fields(handle, count, fields))
		return false;
	for (const struct nvml_field *field = fields; field < fields + count; field++) {
		if (field->code || field->type < NVML_UINT || field->type > NVML_INT)
			continue;
		if (field->type == NVML_UINT || field->type == NVML_INT)
			*sum += field->value.narrow;
		else
			*sum += field->type == NVML_ULONG ? field->value.native : field->value.wide;
		known = true;
	}
	return known;
}
