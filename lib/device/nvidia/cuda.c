// SPDX-License-Identifier: MIT
#include "device/nvidia/cuda.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/library.h"

struct cuda {
#define X(member, symbol, parameters) int(*member) parameters; /* NOLINT(*-macro-parentheses) */
	CUDA_FUNCTIONS(X)
#undef X
};

static const struct symbol symbols[] = {
#define X(member, symbol, parameters) { #symbol, offsetof(struct cuda, member) },
	CUDA_FUNCTIONS(X)
#undef X
};

/* Not cuGetErrorString(), which knows no remedies. */
static const struct {
	int code;
	const char *text;
} errors[] = {
	{ CUDA_UNINITIALISED, "it cannot start; a process forked after cuInit() must exec first" },
	{ CUDA_DRIVER_TOO_OLD, "the driver is too old; upgrade it" },
	{ CUDA_UNAVAILABLE, "the GPU's compute mode keeps this process out; see nvidia-smi -q" },
	{ CUDA_BAD_DEVICE, "a device is invalid; look for a repeat in CUDA_VISIBLE_DEVICES" },
	{ CUDA_UNLICENSED, "the vGPU has no licence" },
	{ CUDA_NOT_READY, "a daemon that it needs, such as nvidia-fabricmanager, is not running" },
	{ CUDA_MISMATCH, "the library and the kernel module differ in version; reboot after an "
			 "upgrade" },
	{ CUDA_NOT_COMPATIBLE, "this GPU cannot use the forward-compatibility library; take it "
			       "off the library path" },
	{ CUDA_NO_MPS, "the MPS daemon cannot be reached; check CUDA_MPS_PIPE_DIRECTORY" },
};

static int explain(void *library, int code)
{
	const char *text = "see what nvidia-smi and dmesg say";
	char path[MESSAGE_SIZE / 2];

	if (code == CUDA_NO_DEVICE)
		return failure(ENODEV, "the CUDA driver finds no GPU");
	if (cuda_is_stub(code)) {
		gpulock_library_path(library, "cuInit", path, sizeof(path));
		return failure(ENOEXEC, "%s is the CUDA toolkit's stub, not a driver", path);
	}
	for (size_t i = 0; i < COUNT_OF(errors); i++)
		if (errors[i].code == code)
			text = errors[i].text;
	return failure(EIO, "the CUDA driver fails with error %d: %s", code, text);
}

static void format_uuid(char id[NAME_SIZE], const char *tag, const struct cuda_uuid *uuid)
{
	snprintf(id, NAME_SIZE, "%s", tag);
	for (size_t i = 0; i < sizeof(uuid->bytes); i++) {
		bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

		gpulock_text_append(id, NAME_SIZE, "%s%02x", dash ? "-" : "", uuid->bytes[i]);
	}
}

/* Returns a CUresult. */
static int describe(const struct cuda *cuda, int ordinal, struct device *device)
{
	struct cuda_uuid card, own;
	int handle, code = cuda->get(&handle, ordinal);
	size_t memory;

	if (!code)
		code = cuda->card_uuid(&card, handle);
	if (!code)
		code = (cuda->uuid ? cuda->uuid : cuda->card_uuid)(&own, handle);
	if (code)
		return code;
	if (cuda->name && cuda->name(device->name, sizeof(device->name) - 1, handle))
		device->name[0] = '\0';
	if (cuda->memory && !cuda->memory(&memory, handle))
		device->memory = memory;
	if (memcmp(&card, &own, sizeof(own)))
		format_uuid(device->parent, "GPU", &card);
	format_uuid(device->id, device->parent[0] ? "MIG" : "GPU", &own);
	return CUDA_OK;
}

static int list_devices(void *library, bool initialise, struct inventory *list)
{
	int count = 0, error = 0, code;
	struct cuda cuda;

	gpulock_library_bind(library, symbols, COUNT_OF(symbols), &cuda);
	code = cuda.init && cuda.count ? CUDA_OK : CUDA_DRIVER_TOO_OLD;
	if (!code && initialise)
		code = cuda.init(0);
	if (!code)
		code = cuda.count(&count);
	if (code && !initialise)
		return -EAGAIN;
	if (!code && !count)
		code = CUDA_NO_DEVICE;
	if (!code && !(cuda.get && cuda.card_uuid))
		code = CUDA_DRIVER_TOO_OLD;
	for (int i = 0; i < count && !code && !error; i++) {
		struct device device = { .minor = -1 };

		code = describe(&cuda, i, &device);
		error = gpulock_inventory_add(list, &device);
	}
	return code ? explain(library, code) : error;
}

static int list_in_child(void *list)
{
	void *library = dlopen(CUDA_LIBRARY, RTLD_LAZY);

	if (!library)
		return failure(ENOENT, "there is no NVIDIA driver (%s)", dlerror());
	return list_devices(library, true, list);
}

static int list_unmasked_in_child(void *list)
{
	if (unsetenv("CUDA_VISIBLE_DEVICES") || setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1))
		return failure_memory();
	return list_in_child(list);
}

/* CUDA reads the mask once, so after that only the driver knows what an ordinal means. */
static int list_if_running(struct inventory *list)
{
	void *library = dlopen(CUDA_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	int error;

	if (!library)
		return -EAGAIN;
	error = list_devices(library, false, list);
	dlclose(library);
	return error;
}

int gpulock_cuda_list(const struct search *search, enum cuda_view view, struct inventory *list)
{
	int error;

	gpulock_inventory_clear(list);
	error = list_if_running(list);
	if (error != -EAGAIN || view == CUDA_IF_RUNNING)
		return error;
	return gpulock_ask_driver(search, "the NVIDIA driver (CUDA)",
				  view == CUDA_UNMASKED ? list_unmasked_in_child : list_in_child,
				  list);
}
