// SPDX-License-Identifier: MIT
/* AMD's GPUs, from the topology that KFD publishes and in the order that ROCm gives them. */
#include "device/amd/amd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/procfs.h"
#include "device/entry.h"
#include "device/mask.h"
#include "device/pci.h"
#include "device/vendor.h"

#define NODE "/sys/class/kfd/kfd/topology/nodes/%u"
#define CARD "/sys/class/drm/renderD%d/device"
#define XGMI 11 /* the type of a link */
#define NO_ACCESS \
	"this process may not open /dev/kfd or /dev/dri/renderD*; join the render or video group"

/* 0 if there is none. */
static uint64_t property(const char *text, const char *key, uint64_t max)
{
	uint64_t value;

	text = gpulock_text_field(text, key);
	return text && gpulock_text_number(&text, 10, max, &value) ? value : 0;
}

bool gpulock_amd_parse_properties(const char *text, struct device *device)
{
	uint64_t unique = property(text, "unique_id ", UINT64_MAX);
	unsigned int domain = property(text, "domain ", UINT32_MAX);
	unsigned int location = property(text, "location_id ", UINT16_MAX);
	unsigned int bus = location >> 8, slot = location >> 3 & 0x1f, part = location & 7;

	device->minor = (int)property(text, "drm_render_minor ", INT32_MAX);
	snprintf(device->pci, sizeof(device->pci), "%04x:%02x:%02x.%x", domain, bus, slot, part);
	device->partition = part;
	/*
	 * Partitions may share their card's UUID. A card without one never gains it, so, unlike
	 * with NVIDIA, its address is a name that every process agrees on.
	 */
	if (unique && part)
		snprintf(device->id, NAME_SIZE, "GPU-%016" PRIx64 ".%u", unique, part);
	else if (unique)
		snprintf(device->id, NAME_SIZE, "GPU-%016" PRIx64, unique);
	else if (location)
		snprintf(device->id, NAME_SIZE, "PCI-%04x-%02x-%02x.%x", domain, bus, slot, part);
	return property(text, "simd_count ", UINT64_MAX);
}

static void describe(const char *root, unsigned int node, struct device *device)
{
	int64_t id = gpulock_read_number(AT_FDCWD, UINT32_MAX, "%s" NODE "/gpu_id", root, node);
	int64_t memory = gpulock_read_number(AT_FDCWD, INT64_MAX, "%s" CARD "/mem_info_vram_total",
					     root, device->minor);
	char text[sizeof(device->name)];

	device->kfd_id = (uint32_t)MAX(id, 0);
	device->memory = (uint64_t)MAX(memory, 0);
	if (gpulock_read_path(AT_FDCWD, text, sizeof(text), "%s" CARD "/product_name", root,
			      device->minor) <= 1)
		gpulock_read_path(AT_FDCWD, text, sizeof(text), "%s" NODE "/name", root, node);
	snprintf(device->name, sizeof(device->name), "%s", gpulock_text_trim(text));
}

/* The first partition has the card's own address, and its own DRM device. */
static bool is_partitioned(const struct search *search, const struct inventory *inventory,
			   size_t position)
{
	const struct device *device = &inventory->devices[position];
	char path[SEARCH_PATH_SIZE], mode[16];

	if (device->partition || (position + 1 < inventory->count && device[1].partition &&
				  !strncmp(device->pci, device[1].pci, strcspn(device->pci, "."))))
		return true;
	gpulock_search_path(search, path, "/sys/bus/pci/devices/%s/current_compute_partition",
			    device->pci);
	return gpulock_read_file(AT_FDCWD, path, mode, sizeof(mode)) > 0 && strcmp(mode, "SPX\n") &&
	       strcmp(mode, "UNKNOWN\n");
}

/* DRM's size is the whole card's for a partition, and only what the BIOS set aside for an APU. */
static void correct_memory(const struct search *search, unsigned int node, struct device *device)
{
	char path[SEARCH_PATH_SIZE], text[512];
	uint64_t size;

	gpulock_search_path(search, path, NODE "/mem_banks/0/properties", node);
	gpulock_read_file(AT_FDCWD, path, text, sizeof(text));
	size = property(text, "size_in_bytes ", UINT64_MAX);
	device->integrated = !device->partition && size > device->memory;
	if (device->partition || device->integrated)
		device->memory = size;
}

static void find_links(const struct search *search, const unsigned int *nodes, size_t position,
		       struct inventory *inventory)
{
	char path[SEARCH_PATH_SIZE], text[512];

	for (unsigned int link = 0;; link++) {
		gpulock_search_path(search, path, NODE "/io_links/%u/properties", nodes[position],
				    link);
		/* A link to a GPU that is closed to this process cannot be read. */
		if (gpulock_read_file(AT_FDCWD, path, text, sizeof(text)) < 0 && access(path, F_OK))
			return;
		for (size_t i = 0;
		     property(text, "type ", UINT32_MAX) == XGMI && i < inventory->count; i++)
			if (nodes[i] == property(text, "node_to ", UINT32_MAX))
				gpulock_inventory_link(inventory, position, i, LINK_DIRECT);
	}
}

static int choose_mask(struct inventory *inventory)
{
	const char *value = secure_getenv("GPULOCK_AMD_MASK"), *rest = value;
	char word[ENTRY_SIZE];

	if (gpulock_entry_is_blank(value))
		return 0;
	if (gpulock_entry_has_quotes(value))
		return failure(EINVAL, "GPULOCK_AMD_MASK " QUOTES_LEFT_IN);
	gpulock_entry_next(&rest, word);
	inventory->hip_mask = !strcasecmp(word, "hip");
	if (rest || (!inventory->hip_mask && strcasecmp(word, "both")))
		return failure(EINVAL, "GPULOCK_AMD_MASK is '%s'; set it to hip or both", value);
	return 0;
}

/* ROCm passes over a GPU that it cannot open. A container lacks the nodes of others' GPUs. */
static int skip_closed(int error, const char *path, struct inventory *inventory)
{
	if (error == -EACCES || error == -EPERM)
		inventory->shut_out = NO_ACCESS;
	else if (error != -ENOENT)
		return failure_errno("cannot identify this machine's AMD GPU: %s", path);
	return 0;
}

static int add_node(const struct search *search, unsigned int node, struct inventory *inventory)
{
	char path[SEARCH_PATH_SIZE], text[4096];
	struct device device = { 0 };
	int error;

	gpulock_search_path(search, path, NODE "/properties", node);
	error = (int)gpulock_read_file(AT_FDCWD, path, text, sizeof(text));
	if (error < 0)
		return skip_closed(error, path, inventory);
	if (!gpulock_amd_parse_properties(text, &device))
		return 0;
	gpulock_search_path(search, path, "/dev/dri/renderD%d", device.minor);
	error = gpulock_node_access(path);
	if (!error)
		error = gpulock_node_access(gpulock_search_path(search, path, "/dev/kfd"));
	if (error)
		return skip_closed(error, path, inventory);
	if (!device.id[0])
		return failure(EIO, "cannot identify the AMD GPU at KFD node %u", node);
	describe(search->root, node, &device);
	return gpulock_inventory_add(inventory, &device);
}

static int find(const struct search *search, struct inventory *inventory)
{
	const char *hip = secure_getenv("HIP_VISIBLE_DEVICES");
	unsigned int nodes[MAX_DEVICES] = { 0 }; /* by position */
	char path[SEARCH_PATH_SIZE];
	int error = 0;

	/* A container that was given no GPU still sees the host's topology. */
	if (access(gpulock_search_path(search, path, "/dev/kfd"), F_OK))
		return errno == ENOENT ? 0 : failure_errno("cannot look for %s", path);
	for (unsigned int node = 0; !error; node++) {
		size_t position = inventory->count;

		if (access(gpulock_search_path(search, path, NODE, node), F_OK)) {
			error = skip_closed(negative_errno(), path, inventory);
			break;
		}
		error = add_node(search, node, inventory);
		if (position < inventory->count)
			nodes[position] = node;
	}
	if (error || !inventory->count)
		return error;
	for (size_t i = 0; i < inventory->count; i++) {
		inventory->devices[i].partition = is_partitioned(search, inventory, i);
		correct_memory(search, nodes[i], &inventory->devices[i]);
		if (search->needs & NEED_LINKS)
			find_links(search, nodes, i, inventory);
	}
	gpulock_pci_describe(search, inventory);
	gpulock_mask_apply_rocm(inventory, secure_getenv("ROCR_VISIBLE_DEVICES"),
				hip ? hip : secure_getenv("CUDA_VISIBLE_DEVICES"));
	return choose_mask(inventory);
}

const struct vendor gpulock_amd = { find, gpulock_mask_write_rocm };
