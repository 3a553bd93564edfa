// SPDX-License-Identifier: MIT
/* How the shared device code reaches a driver here: NVIDIA's DLLs, and a thread to ask them in. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/library.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvidia.h"
#include "device/pci.h"
#include "system.h"

/* Freed by whichever is the last to leave it, since a thread in a driver cannot be stopped. */
struct question {
	LONG users;
	child_fn *work;
	int result;
	char message[MESSAGE_SIZE];
	uint64_t data[];
};

void *gpulock_dlopen(const char *soname, int flags)
{
	const char *name = strcmp(soname, CUDA_LIBRARY) ? "nvml.dll" : "nvcuda.dll";
	/* The driver puts both there. Any other folder may be the current one, or a stranger's. */
	HMODULE library = flags & RTLD_NOLOAD
				  ? GetModuleHandleA(name)
				  : LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);

	if (!library && !(flags & RTLD_NOLOAD))
		gpulock_failure_system("cannot load %s from the system folder", name);
	return library;
}

void *gpulock_dlsym(void *library, const char *name)
{
	return (void *)(uintptr_t)GetProcAddress(library, name);
}

void gpulock_library_bind(void *library, const struct symbol *symbols, size_t count,
			  void *functions)
{
	for (size_t i = 0; i < count; i++) {
		FARPROC address = GetProcAddress(library, symbols[i].name);

		memcpy((char *)functions + symbols[i].offset, &address, sizeof(address));
	}
}

void gpulock_library_path(void *library, const char *name, char *path, size_t size)
{
	(void)name;
	if (!GetModuleFileNameA(library, path, (DWORD)size))
		path[0] = '\0';
}

bool gpulock_library_exists(const char *soname)
{
	return dlopen(soname, RTLD_LAZY) != NULL;
}

static void leave(struct question *question)
{
	if (!InterlockedDecrement(&question->users))
		free(question);
}

static unsigned int __stdcall ask(void *data)
{
	struct question *question = data;

	question->result = question->work(question->data);
	snprintf(question->message, sizeof(question->message), "%s", gpulock_message());
	leave(question);
	return 0;
}

/* There is no fork(). A thread keeps the deadline, but what the driver starts stays with us. */
int gpulock_child_run(const char *what, child_fn *work, void *data, size_t size, int64_t deadline,
		      int cancel_fd)
{
	struct question *question = malloc(sizeof(*question) + size);
	HANDLE thread;
	int error;

	(void)cancel_fd;
	if (!question)
		return failure_memory();
	question->users = 2;
	question->work = work;
	memcpy(question->data, data, size);
	error = gpulock_thread_start(ask, question, &thread);
	if (error) {
		free(question);
		return error;
	}
	if (WaitForSingleObject(thread, gpulock_wait_time(deadline)) == WAIT_OBJECT_0) {
		memcpy(data, question->data, size);
		error = question->result ? failure(-question->result, "%s", question->message) : 0;
	} else {
		error = failure(ETIMEDOUT, "%s did not answer in time", what);
	}
	CloseHandle(thread);
	leave(question);
	return error;
}

/* As under WSL, only the libraries know of the cards. */
int gpulock_nvidia_list_proc(const struct search *search, struct inventory *inventory)
{
	(void)search;
	gpulock_inventory_clear(inventory);
	return NVIDIA_NO_SIGN;
}

bool gpulock_nvidia_is_in_kernel(void)
{
	return false;
}

/* Nothing here has a use for a card's memory, links or mode. */
uint64_t gpulock_nvidia_unified_memory(void)
{
	return 0;
}

void gpulock_pci_describe(const struct search *search, struct inventory *inventory)
{
	(void)search;
	(void)inventory;
}

int gpulock_nvidia_examine(const struct search *search, struct inventory *inventory)
{
	(void)search;
	(void)inventory;
	return 0;
}

static int list(void *inventory)
{
	static const struct inventory none;
	nvml_device cards[MAX_DEVICES];
	struct nvml nvml;
	int error = gpulock_nvml_open(&nvml);

	return error ? error : gpulock_nvml_list(&nvml, &none, inventory, cards);
}

int gpulock_nvidia_list_nvml(const struct search *search, struct inventory *inventory)
{
	return gpulock_ask_driver(search, "the NVIDIA driver (NVML)", list, inventory);
}

/* AMD's GPUs are known through Linux's KFD alone. GPULOCK_DEVICES can declare them. */
static int find_none(const struct search *search, struct inventory *inventory)
{
	(void)search;
	(void)inventory;
	return 0;
}

const struct vendor gpulock_amd = { .find = find_none };
