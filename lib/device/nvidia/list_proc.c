// SPDX-License-Identifier: MIT
/* NVIDIA's cards as the kernel shows them, which costs no driver start-up. */
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/procfs.h"
#include "device/entry.h"
#include "device/nvidia/nvidia.h"

#define DRIVER "/proc/driver/nvidia"

static void copy_field(const char *text, const char *key, char *out, size_t size)
{
	const char *value = gpulock_text_field(text, key);

	out[0] = '\0';
	if (!value)
		return;
	snprintf(out, size, "%.*s", (int)strcspn(value, "\n"), value);
	gpulock_text_trim(out);
}

bool gpulock_nvidia_parse_information(const char *text, struct device *device)
{
	char word[16];

	copy_field(text, "Model:", device->name, sizeof(device->name));
	copy_field(text, "GPU UUID:", device->id, sizeof(device->id));
	gpulock_id_normalise(device->id);
	if (!gpulock_id_is_nvidia(device->id))
		device->id[0] = '\0';
	copy_field(text, "Device Minor:", word, sizeof(word));
	device->minor = gpulock_entry_number(word);
	copy_field(text, "GPU Excluded:", word, sizeof(word));
	return strcmp(word, "Yes");
}

/* Is any entry of `folder` named `prefix` and a number? A negative errno if it is unreadable. */
static int has_numbered(const char *folder, const char *prefix)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;
	bool found = false;

	if (!dir)
		return negative_errno();
	while (!found && (entry = readdir(dir)))
		found = !strncmp(entry->d_name, prefix, strlen(prefix)) &&
			gpulock_entry_number(entry->d_name + strlen(prefix)) >= 0;
	closedir(dir);
	return found;
}

/*
 * A card in MIG mode is locked by its instances' names, never by its own. The kernel shows that
 * there are instances, though not their UUIDs, in a folder that some containers leave out.
 */
static enum nvidia_evidence check_mig(const struct search *search, int minor)
{
	char path[SEARCH_PATH_SIZE];
	int found = has_numbered(
		gpulock_search_path(search, path, DRIVER "/capabilities/gpu%d/mig", minor), "gi");

	if (found > 0)
		return NVIDIA_UNIDENTIFIED;
	return !found || (found == -ENOENT &&
			  gpulock_search_exists(search, DRIVER "/capabilities/mig"))
		       ? NVIDIA_COMPLETE
		       : NVIDIA_PLAUSIBLE;
}

/* An error, or the evidence from this one card. */
static int add_card(const struct search *search, const char *pci, struct inventory *inventory)
{
	struct device device = { 0 };
	char path[SEARCH_PATH_SIZE], text[2048];
	int error;

	if (gpulock_read_path(AT_FDCWD, text, sizeof(text), "%s" DRIVER "/gpus/%s/information",
			      search->root, pci) < 0)
		return NVIDIA_UNIDENTIFIED;
	if (!gpulock_nvidia_parse_information(text, &device))
		return NVIDIA_COMPLETE;
	if (device.minor < 0)
		return NVIDIA_UNIDENTIFIED;
	error = gpulock_node_access(
		gpulock_search_path(search, path, "/dev/nvidia%d", device.minor));
	/* A container lacks the nodes of others' cards. A host makes its own on demand. */
	if (error == -ENOENT)
		return gpulock_search_exists(search, "/usr/bin/nvidia-modprobe")
			       ? NVIDIA_UNIDENTIFIED
			       : NVIDIA_COMPLETE;
	if (error == -EACCES || error == -EPERM) {
		inventory->shut_out = NVIDIA_NO_ACCESS;
		return NVIDIA_COMPLETE;
	}
	if (error || !device.id[0])
		return NVIDIA_UNIDENTIFIED;
	snprintf(device.pci, sizeof(device.pci), "%.*s", (int)sizeof(device.pci) - 1, pci);
	error = gpulock_inventory_add(inventory, &device);
	return error ? error : (int)check_mig(search, device.minor);
}

static int is_card(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* In a PCI address only the domain varies in width, so a longer one sorts later. */
static int by_address(const struct dirent **a, const struct dirent **b)
{
	int longer = (int)strlen((*a)->d_name) - (int)strlen((*b)->d_name);

	return longer ? longer : strcmp((*a)->d_name, (*b)->d_name);
}

/* Where the kernel lists no card for us: gVisor, LXD, Jetson, or just no GPU. */
static enum nvidia_evidence look_for_signs(const struct search *search)
{
	char path[SEARCH_PATH_SIZE];

	if (has_numbered(gpulock_search_path(search, path, "/dev"), "nvidia") > 0 ||
	    gpulock_search_exists(search, TEGRA_MARK))
		return NVIDIA_UNIDENTIFIED;
	return NVIDIA_NO_SIGN;
}

int gpulock_nvidia_list_proc(const struct search *search, struct inventory *inventory)
{
	int evidence = NVIDIA_COMPLETE, count;
	struct dirent **cards;
	char path[SEARCH_PATH_SIZE];

	count = scandir(gpulock_search_path(search, path, DRIVER "/gpus"), &cards, is_card,
			by_address);
	if (count < 0 && errno != ENOENT && errno != EACCES)
		return failure_errno("cannot read %s", path);
	for (int i = 0; i < count; i++) {
		int result =
			evidence < 0 ? evidence : add_card(search, cards[i]->d_name, inventory);

		evidence = result < 0 ? result : MAX(evidence, result);
		free(cards[i]);
	}
	if (count >= 0)
		free(cards);
	if (count <= 0)
		return (int)look_for_signs(search);
	return !evidence && !inventory->count && !inventory->shut_out ? NVIDIA_NO_SIGN : evidence;
}

static bool any_file(const char *pattern)
{
	glob_t found = { 0 };
	bool any = !glob(pattern, GLOB_NOSORT, NULL, &found);

	globfree(&found);
	return any;
}

bool gpulock_nvidia_is_in_kernel(void)
{
	return any_file(DRIVER "/gpus/*") || any_file("/dev/nvidia[0-9]*");
}

uint64_t gpulock_nvidia_unified_memory(void)
{
	long pages = sysconf(_SC_PHYS_PAGES);

	return (uint64_t)MAX(pages, 0) * (uint64_t)sysconf(_SC_PAGESIZE);
}
