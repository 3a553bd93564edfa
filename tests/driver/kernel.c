// SPDX-License-Identifier: MIT
/*
 * A mock of NVIDIA's kernel driver with three cards, to be preloaded under the real libcuda. It is
 * enough for cuInit() and for listing devices, but not for a context. Numbers and layouts are those
 * of open-gpu-kernel-modules. Every request succeeds, and most are left unanswered.
 *
 * MOCK_VERSION is libcuda's version. Card N has a UUID of sixteen bytes N + 1. MOCK_LOG names a
 * file that gets a line when a node is opened and when libcuda reads the mask.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/macros.h"

#define CARDS 3U
#define ID_OF(card) (((card) + 1) << 8)
#define CARD_OF(id) (((id) >> 8) - 1)
#define NONE UINT32_MAX

/* A node is a sparse file in memory, which can be mapped, and is known by its size. */
#define NODE_SIZE ((1L << 40) + 195)

/* Requests to a node. */
#define CARD_INFO 200
#define RM_CONTROL 0x2a
#define RM_ALLOC 0x2b

#define DEVICE_CLASS 0x80

enum command {
	BUILD_VERSION = 0x101,
	ATTACHED_IDS = 0x201,
	ID_INFO = 0x202,
	ID_INFO_V2 = 0x205,
	PROBED_IDS = 0x214,
	ACTIVE_DEVICES = 0x288,
	ADDRESS_SPACE = 0xd01,
	SUBDEVICE_COUNT = 0x800280,
	CLASS_LIST = 0x800292,
	UUID = 0x2080014a,
	ENGINES = 0x20800170,
	GRAPHICS_INFO = 0x20801201,
	SM_ORDER = 0x2080121b,
	MEMORY_INFO = 0x20801303,
	ARCHITECTURE = 0x20801701,
	FLOORSWEEPING = 0x20803801,
};

struct card_info {
	uint32_t valid, domain;
	uint8_t bus, slot, function;
	uint16_t vendor, device;
	uint32_t id, interrupt;
	uint64_t apertures[4];
	uint32_t minor;
	char name[10];
};

struct allocation {
	uint32_t client, parent, handle, class;
	uint32_t *words;
};

struct control {
	uint32_t client, handle, command, flags;
	uint32_t *words;
	uint32_t size, status;
};

struct fact {
	uint32_t index, value;
};

static struct {
	uint32_t handle, card;
} objects[256];
static uint32_t object_count;

static void note(const char *what, const char *detail)
{
	const char *path = secure_getenv("MOCK_LOG");
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (log) {
		fprintf(log, "%s %s\n", what, detail);
		fclose(log);
	}
}

static uint32_t card_of_object(uint32_t handle)
{
	for (uint32_t i = object_count; i--;)
		if (objects[i].handle == handle)
			return objects[i].card;
	return NONE;
}

static void allocate(struct allocation *new)
{
	if (object_count == COUNT_OF(objects))
		abort();
	if (!new->handle)
		new->handle = object_count + 1;
	objects[object_count].handle = new->handle;
	objects[object_count].card =
		new->class == DEVICE_CLASS ? new->words[0] : card_of_object(new->parent);
	object_count++;
}

/* A count, and then so many words. */
#define ANSWER_LIST(words, ...)                                 \
	do {                                                    \
		static const uint32_t list[] = { __VA_ARGS__ }; \
		(words)[0] = COUNT_OF(list);                    \
		memcpy((words) + 1, list, sizeof(list));        \
	} while (0)

static void answer_for_machine(const struct control *control)
{
	uint32_t *words = control->words;
	char **texts = (char **)(words + 2);

	switch (control->command) {
	case BUILD_VERSION:
		words[0] = 80;
		for (int i = 0; i < 3 && texts[i]; i++)
			snprintf(texts[i], words[0], "%s", secure_getenv("MOCK_VERSION"));
		break;
	case ATTACHED_IDS:
	case PROBED_IDS:
		for (uint32_t card = 0; card < 32; card++)
			words[card] = card < CARDS ? ID_OF(card) : NONE;
		break;
	case ACTIVE_DEVICES: /* each with no MIG instance */
		*words++ = CARDS;
		for (uint32_t card = 0; card < CARDS; card++, words += 3)
			memcpy(words, (uint32_t[]){ ID_OF(card), NONE, NONE }, 3 * sizeof(*words));
		break;
	case ID_INFO:
	case ID_INFO_V2:
		words[2] = CARD_OF(words[0]);
		break;
	case ADDRESS_SPACE:
		words[2] = 3; /* registers */
		break;
	}
}

static uint32_t graphics_fact(uint32_t index)
{
	static const uint32_t known[] = {
		[12] = 0x800, /* compute capability */
		[13] = 64, /* warps in a multiprocessor */
		[14] = 32, /* threads in a warp */
	};

	return index < COUNT_OF(known) && known[index] ? known[index] : 1;
}

/* An A100 with one of everything, and 1G of memory. */
static void answer_for_card(const struct control *control)
{
	uint32_t *words = control->words;
	struct fact *facts;

	switch (control->command) {
	case SUBDEVICE_COUNT:
		words[0] = 1;
		break;
	case CLASS_LIST: /* channel, compute, copy and doorbell */
		ANSWER_LIST(words, 0xc56f, 0xc6c0, 0xc6b5, 0xc461);
		break;
	case ENGINES: /* graphics and copy */
		ANSWER_LIST(words, 1, 9);
		break;
	case ARCHITECTURE:
		words[0] = 0x170;
		break;
	case UUID:
		words[2] = 16;
		memset(words + 3, (int)card_of_object(control->handle) + 1, words[2]);
		break;
	case GRAPHICS_INFO:
		facts = *(struct fact **)(words + 2);
		for (uint32_t i = 0; i < words[0]; i++)
			facts[i].value = graphics_fact(facts[i].index);
		break;
	case MEMORY_INFO: /* in K */
		facts = (struct fact *)(words + 1);
		for (uint32_t i = 0; i < words[0]; i++)
			facts[i].value = 1 << 20;
		break;
	case SM_ORDER: /* two counts of 16 bits, after a table whose size varies */
		words[(control->size - 24) / 4] = 1 << 16 | 1;
		break;
	case FLOORSWEEPING: /* the number of clusters */
		words[4] = 1;
		break;
	}
}

static void answer(unsigned int request, void *argument)
{
	struct card_info *cards = argument;
	struct control *control = argument;

	switch (request) {
	case CARD_INFO:
		for (uint32_t card = 0; card < CARDS; card++)
			cards[card] = (struct card_info){
				.valid = 1, .bus = card + 1, .id = ID_OF(card), .minor = card
			};
		break;
	case RM_ALLOC:
		allocate(argument);
		break;
	case RM_CONTROL:
		control->status = 0;
		/* A command starts with the class that it is for. */
		(control->command >> 16 ? answer_for_card : answer_for_machine)(control);
		break;
	}
}

/* 0 if the path is not a node's. */
static dev_t node_at(const char *path)
{
	if (strncmp(path, "/dev/nvidia", 11) != 0)
		return 0;
	path += 11;
	if (!strcmp(path, "ctl"))
		return makedev(195, 255);
	if (!strncmp(path, "-uvm", 4))
		return makedev(240, path[4] != '\0');
	return (unsigned int)(*path - '0') < CARDS ? makedev(195, *path - '0') : 0;
}

/* What replaces libc's functions. They have other names in C, so that no header redirects them. */
int mock_open(const char *path, int flags, mode_t mode) __asm__("open");
int mock_open64(const char *path, int flags, mode_t mode) __asm__("open64")
	__attribute__((alias("open")));
int mock_stat(int version, const char *path, struct stat *status) __asm__("__xstat");
int mock_stat64(int version, const char *path, struct stat *status) __asm__("__xstat64")
	__attribute__((alias("__xstat")));
int mock_access(const char *path, int mode) __asm__("access");
int mock_remove(const char *path) __asm__("remove");
int mock_symlink(const char *target, const char *path) __asm__("symlink");
int mock_ioctl(int fd, unsigned long request, void *argument) __asm__("ioctl");
FILE *mock_fopen(const char *path, const char *mode) __asm__("fopen");
char *mock_getenv(const char *name) __asm__("getenv");

int mock_open(const char *path, int flags, mode_t mode)
{
	int fd;

	if (!node_at(path))
		return openat(AT_FDCWD, path, flags, mode);
	note("open", path);
	fd = memfd_create(path, MFD_CLOEXEC);
	if (ftruncate(fd, NODE_SIZE))
		abort();
	return fd;
}

int mock_stat(int version, const char *path, struct stat *status)
{
	(void)version;
	*status = (struct stat){ .st_mode = S_IFCHR | 0666, .st_rdev = node_at(path) };
	return status->st_rdev ? 0 : (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

/* With the modules loaded and the nodes in order, libcuda does not run nvidia-modprobe. */
int mock_access(const char *path, int mode)
{
	return strncmp(path, "/sys/module/nvidia", 18) ? faccessat(AT_FDCWD, path, mode, 0) : 0;
}

/* libcuda remakes the links to its nodes, which must not reach the real /dev. */
static bool is_link_to_node(const char *path)
{
	return !strncmp(path, "/dev/char/", 10);
}

int mock_remove(const char *path)
{
	if (is_link_to_node(path) || !unlink(path))
		return 0;
	return errno == EISDIR ? rmdir(path) : -1;
}

int mock_symlink(const char *target, const char *path)
{
	return is_link_to_node(path) ? 0 : symlinkat(target, AT_FDCWD, path);
}

FILE *mock_fopen(const char *path, const char *mode)
{
	static char *const files[][2] = {
		{ "/proc/modules", "nvidia 1\nnvidia_uvm 1\n" },
		{ "/proc/devices", "Character devices:\n195 nvidia\n240 nvidia-uvm\n" },
		{ "/proc/driver/nvidia/params", "ModifyDeviceFiles: 0\n" },
	};

	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (!strcmp(path, files[i][0]))
			return fmemopen(files[i][1], strlen(files[i][1]), "r");
	return fopen64(path, mode);
}

int mock_ioctl(int fd, unsigned long request, void *argument)
{
	struct stat status;

	if (syscall(SYS_fstat, fd, &status) || status.st_size != NODE_SIZE)
		return (int)syscall(SYS_ioctl, fd, request, argument);
	if (_IOC_TYPE(request) == 'F')
		answer(_IOC_NR(request), argument);
	return 0;
}

char *mock_getenv(const char *name)
{
	char *value = secure_getenv(name);
	Dl_info caller;

	if (!strcmp(name, "CUDA_VISIBLE_DEVICES") && dladdr(__builtin_return_address(0), &caller) &&
	    strstr(caller.dli_fname, "/libcuda.so"))
		note("mask", value ? value : "unset");
	return value;
}
