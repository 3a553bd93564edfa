// SPDX-License-Identifier: MIT
/* libcuda.so.1: see state.h. It reads the mask with code of its own, to be a second opinion. */
#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compute.h"
#include "device/nvidia/nvml.h"
#include "state.h"

#define X(member, symbol, parameters) int symbol parameters; /* NOLINT(*-macro-parentheses) */
CUDA_FUNCTIONS(X)
COMPUTE_FUNCTIONS(X)
#undef X

/* Latched by cuInit(). A forked child inherits them, and can never use them. */
static pid_t initialised_in;
static struct unit visible[MAX_GPUS];
static int visible_count;

static _Thread_local const struct unit *context;

/* The last allocation. A lock on part of DOUBLE_MEMORY stands for it, and dies with its process. */
static struct {
	void *address;
	size_t size;
	int fd;
} allocation;

static bool precedes(const struct gpu *a, const struct gpu *b, bool by_speed)
{
	return by_speed && a->speed != b->speed ? a->speed > b->speed : a->bus < b->bus;
}

/* Returns how many cards work. */
static int put_in_order(int order[MAX_GPUS])
{
	const char *rule = getenv("CUDA_DEVICE_ORDER");
	bool by_speed = !rule || strcmp(rule, "PCI_BUS_ID");
	int count = 0;

	for (int gpu = 0; gpu < state.gpu_count; gpu++) {
		int at = count;

		if (state.gpus[gpu].error)
			continue;
		for (; at && precedes(&state.gpus[gpu], &state.gpus[order[at - 1]], by_speed); at--)
			order[at] = order[at - 1];
		order[at] = gpu;
		count++;
	}
	return count;
}

static bool find_by_prefix(const char *entry, struct unit *found)
{
	int matches = 0;
	char uuid[96];

	for (int gpu = 0; gpu < state.gpu_count; gpu++) {
		for (int i = WHOLE; i == WHOLE || i < state.gpus[gpu].instances; i++) {
			double_uuid((struct unit){ gpu, i }, uuid);
			if (!state.gpus[gpu].error && !strncasecmp(uuid, entry, strlen(entry))) {
				*found = (struct unit){ gpu, i };
				matches++;
			}
		}
	}
	return matches == 1;
}

static int read_mask(char *mask, const int *order, int count)
{
	bool by_uuid = isupper(mask[0]);

	while (mask) {
		char *entry = strsep(&mask, ","), *end;
		long index = strtol(entry, &end, 10);
		struct unit unit = { .instance = WHOLE };

		if (!by_uuid && end != entry && index >= 0 && index < count)
			unit.gpu = order[index];
		else if (!by_uuid || strlen(entry) < 4 || !find_by_prefix(entry, &unit))
			break;
		for (int i = 0; i < visible_count; i++)
			if (visible[i].gpu == unit.gpu && visible[i].instance == unit.instance)
				return CUDA_BAD_DEVICE;
		visible[visible_count++] = unit;
	}
	return CUDA_OK;
}

/* Like drivers up to R525: the first instance, if there is one, is all that a process gets. */
static void apply_mig(void)
{
	int kept = 0;

	for (int i = 0; i < visible_count; i++) {
		int instances = state.gpus[visible[i].gpu].instances;

		if (instances > 0) {
			visible[0] = (struct unit){ visible[i].gpu, MAX(visible[i].instance, 0) };
			visible_count = 1;
			return;
		}
		if (instances == WHOLE)
			visible[kept++] = visible[i];
	}
	visible_count = kept;
}

/* As in the driver, a library that cannot be loaded is ignored, and one that returns 0 is called
 * again. */
static void call_hook(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pid_t hooked_in;
	const char *path = getenv("CUDA_INJECTION64_PATH");
	void *library = path && !strchr(path, ':') ? dlopen(path, RTLD_NOW) : NULL;
	int (*hook)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;

	pthread_mutex_lock(&mutex);
	if (hook && hooked_in != getpid() && hook())
		hooked_in = getpid();
	pthread_mutex_unlock(&mutex);
}

int cuInit(unsigned int flags)
{
	const char *mask = getenv("CUDA_VISIBLE_DEVICES");
	int code = double_enter(__func__), order[MAX_GPUS], count;
	char copy[8192];

	if (code || flags)
		return code ? code : CUDA_BAD_VALUE;
	if (initialised_in)
		return initialised_in == getpid() ? CUDA_OK : CUDA_UNINITIALISED;
	if (!state.no_hook)
		call_hook();
	if (!state.late_hook)
		mask = getenv("CUDA_VISIBLE_DEVICES");
	count = put_in_order(order);
	for (visible_count = 0; !mask && visible_count < count; visible_count++)
		visible[visible_count] = (struct unit){ order[visible_count], WHOLE };
	if (mask) {
		snprintf(copy, sizeof(copy), "%s", mask);
		code = read_mask(copy, order, count);
	}
	apply_mig();
	if (code || !visible_count)
		return code ? code : CUDA_NO_DEVICE;
	initialised_in = getpid();
	return CUDA_OK;
}

static int enter(const char *function, int device)
{
	int code = double_enter(function);

	if (code || initialised_in != getpid())
		return code ? code : CUDA_UNINITIALISED;
	return device >= 0 && device < visible_count ? CUDA_OK : CUDA_BAD_DEVICE;
}

static int enter_context(const char *function)
{
	int code = enter(function, 0);

	return code ? code : context ? CUDA_OK : CUDA_NO_CONTEXT;
}

int cuDeviceGetCount(int *count)
{
	int code = enter(__func__, 0);

	if (!code)
		*count = visible_count;
	return code;
}

int cuDeviceGet(int *device, int ordinal)
{
	int code = enter(__func__, ordinal);

	if (!code)
		*device = ordinal;
	return code;
}

int cuDeviceGetName(char *name, int size, int device)
{
	int code = enter(__func__, device);

	if (!code)
		snprintf(name, size, "%s", state.gpus[visible[device].gpu].name);
	return code;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
	int code = enter(__func__, device);

	if (!code)
		*bytes = double_memory(visible[device]);
	return code;
}

static void give_uuid(struct unit unit, struct cuda_uuid *uuid)
{
	char text[96];
	const char *at = text + strlen("GPU");

	double_uuid(unit, text);
	for (size_t i = 0; i < sizeof(uuid->bytes); i++, at += 2) {
		at += *at == '-';
		uuid->bytes[i] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	}
}

int cuDeviceGetUuid(struct cuda_uuid *uuid, int device)
{
	int code = enter(__func__, device);

	if (!code)
		give_uuid((struct unit){ visible[device].gpu, WHOLE }, uuid);
	return code;
}

int cuDeviceGetUuid_v2(struct cuda_uuid *uuid, int device)
{
	int code = enter(__func__, device);

	if (!code)
		give_uuid(visible[device], uuid);
	return code;
}

int cuDevicePrimaryCtxRetain(struct CUctx_st **handle, int device)
{
	int code = enter(__func__, device);
	char node[32];

	if (code || state.gpus[visible[device].gpu].mode == NVML_PROHIBITED)
		return code ? code : CUDA_UNAVAILABLE;
	/* Like the driver, it keeps the nodes open, if there are any. */
	snprintf(node, sizeof(node), "/dev/nvidia%d", visible[device].gpu);
	open(node, O_PATH | O_CLOEXEC);
	open("/dev/nvidia-uvm", O_PATH | O_CLOEXEC);
	*handle = (struct CUctx_st *)&visible[device];
	return CUDA_OK;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
	return enter(__func__, device);
}

int cuCtxSetCurrent(struct CUctx_st *handle)
{
	context = (const struct unit *)handle;
	return enter(__func__, 0);
}

int cuCtxSynchronize(void)
{
	return enter_context(__func__);
}

int cuMemGetInfo_v2(size_t *left, size_t *total)
{
	int code = enter_context(__func__);

	if (code)
		return code;
	*total = double_memory(*context);
	*left = *total - state.gpus[context->gpu].used - (allocation.address ? allocation.size : 0);
	return CUDA_OK;
}

/* First fit, among the bytes of the file that stand for this context's device. */
static bool reserve(int fd, size_t size)
{
	int64_t start = double_memory_start(*context);
	int64_t end = start + (int64_t)double_memory(*context);

	while (start + (int64_t)size <= end) {
		struct flock range = { .l_type = F_WRLCK, .l_start = start, .l_len = (off_t)size };

		if (fd < 0 || !fcntl(fd, F_SETLK, &range))
			return true;
		if (fcntl(fd, F_GETLK, &range))
			abort();
		if (range.l_type != F_UNLCK)
			start = range.l_start + range.l_len;
	}
	return false;
}

int cuMemAlloc_v2(unsigned long long *pointer, size_t size)
{
	const char *path = getenv("DOUBLE_MEMORY");
	int code = enter_context(__func__), fd;
	void *address = MAP_FAILED;

	if (code)
		return code;
	fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
	if (reserve(fd, size))
		address = mmap(NULL, size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (address == MAP_FAILED) {
		close(fd);
		return CUDA_NO_MEMORY;
	}
	allocation.address = address;
	allocation.size = size;
	allocation.fd = fd;
	*pointer = (uintptr_t)address;
	return CUDA_OK;
}

int cuMemFree_v2(unsigned long long pointer)
{
	int code = enter_context(__func__);

	if (!code && pointer == (uintptr_t)allocation.address) {
		munmap(allocation.address, allocation.size);
		close(allocation.fd);
		allocation.address = NULL;
	}
	return code;
}

int cuMemcpyDtoH_v2(void *to, unsigned long long from, size_t size)
{
	int code = enter_context(__func__);

	if (!code)
		memcpy(to, (const void *)(uintptr_t)from, size);
	return code;
}

int cuModuleLoadData(struct CUmod_st **module, const void *ptx)
{
	int code = enter_context(__func__);

	if (code || !strstr(ptx, ".version"))
		return code ? code : CUDA_BAD_PTX;
	*module = (struct CUmod_st *)ptx;
	return CUDA_OK;
}

/* No PTX runs here. The one kernel there is, the example's `square`, is played by C. */
int cuModuleGetFunction(struct CUfunc_st **function, struct CUmod_st *module, const char *name)
{
	int code = enter_context(__func__);

	if (code || strcmp(name, "square") || !strstr((const char *)module, ".entry square("))
		return code ? code : CUDA_NO_SYMBOL;
	*function = (struct CUfunc_st *)module;
	return CUDA_OK;
}

int cuLaunchKernel(struct CUfunc_st *function, unsigned int grid_x, unsigned int grid_y,
		   unsigned int grid_z, unsigned int block_x, unsigned int block_y,
		   unsigned int block_z, unsigned int shared, struct CUstream_st *stream,
		   void **arguments, void **extra)
{
	int code = enter_context(__func__);
	unsigned int *out;

	if (code)
		return code;
	if (!function || grid_x * grid_y * grid_z * block_y * block_z != 1 || shared || stream ||
	    extra)
		return CUDA_BAD_VALUE;
	out = (unsigned int *)(uintptr_t) * (unsigned long long *)arguments[0];
	for (unsigned int thread = 0; thread < block_x; thread++)
		out[thread] = thread * thread;
	if (allocation.address)
		futimens(allocation.fd, NULL);
	return CUDA_OK;
}
