// SPDX-License-Identifier: MIT
#include "device/pci.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/procfs.h"

#define PORT_SIZE sizeof("ffffffff:ff:1f.7")
#define CLASS_OFFSET 8 /* in configuration space: the revision, then three bytes of class */

char *gpulock_pci_path(const char *root, const struct device *device, const char *name,
		       char path[PATH_MAX])
{
	/* An AMD partition has its number in place of the function. */
	snprintf(path, PATH_MAX, "%s/sys/bus/pci/devices/%.*s.0%s", root,
		 (int)strcspn(device->pci, "."), device->pci, name);
	return path;
}

/* With no card, a read gives all ones. So does a virtual function's id, but not its class. */
static bool is_off_the_bus(const char *root, const struct device *device)
{
	char path[PATH_MAX], text[16];

	gpulock_pci_path(root, device, "/power/runtime_status", path);
	gpulock_read_file(AT_FDCWD, path, text, sizeof(text));
	/* Asking would wake it. */
	if (!strcmp(text, "suspended\n"))
		return false;
	gpulock_pci_path(root, device, "/config", path);
	return gpulock_read_file(AT_FDCWD, path, text, CLASS_OFFSET + 5) == CLASS_OFFSET + 4 &&
	       !strcmp(text + CLASS_OFFSET, "\xff\xff\xff\xff");
}

bool gpulock_pci_find_lost(const char *root, struct inventory *inventory)
{
	bool news = false;

	for (size_t i = 0; i < inventory->count; i++) {
		struct device *device = &inventory->devices[i];

		if (device->pci[0] && device->health != HEALTH_LOST &&
		    is_off_the_bus(root, device)) {
			device->health = HEALTH_LOST;
			news = true;
		}
	}
	return news;
}

/* The link is like "../../../devices/pci0000:00/ROOT_PORT/BRIDGE/.../CARD". */
static void find_root_port(const char *root, const struct device *device, char path[PATH_MAX],
			   char port[PORT_SIZE])
{
	char target[512];
	ssize_t length =
		readlink(gpulock_pci_path(root, device, "", path), target, sizeof(target) - 1);
	const char *at;

	target[MAX(length, 0)] = '\0';
	at = strstr(target, "/pci");
	at = at ? strchr(at + 1, '/') : NULL;
	snprintf(port, PORT_SIZE, "%.*s", at ? (int)strcspn(at + 1, "/") : 0, at ? at + 1 : "");
}

static void find_links(const char *root, struct inventory *inventory)
{
	char ports[MAX_DEVICES][PORT_SIZE], path[PATH_MAX];

	for (size_t a = 0; a < inventory->count; a++) {
		struct device *device = &inventory->devices[a];

		gpulock_pci_path(root, device, "/numa_node", path);
		device->numa_node = (int)gpulock_read_number(AT_FDCWD, INT_MAX, "%s", path);
		find_root_port(root, device, path, ports[a]);
		for (size_t b = 0; b < a; b++) {
			/* A port takes one device, so two cards behind it share a switch. */
			if (ports[a][0] && !strcmp(ports[a], ports[b]))
				gpulock_inventory_link(inventory, a, b, LINK_SWITCH);
			if (device->numa_node >= 0 &&
			    device->numa_node == inventory->devices[b].numa_node)
				gpulock_inventory_link(inventory, a, b, LINK_NUMA);
		}
	}
}

void gpulock_pci_describe(const struct search *search, struct inventory *inventory)
{
	gpulock_pci_find_lost(search->root, inventory);
	if (search->needs & NEED_LINKS)
		find_links(search->root, inventory);
	else
		inventory->known &= ~NEED_LINKS;
}
