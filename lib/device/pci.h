/* SPDX-License-Identifier: MIT */
/* What sysfs says of any vendor's cards, which costs no driver start-up. */
#ifndef GPULOCK_DEVICE_PCI_H
#define GPULOCK_DEVICE_PCI_H

#include <limits.h>

#include "device/device.h"

/* A file of the card that the device is, or is part of. `root` is as in a search. */
char *gpulock_pci_path(const char *root, const struct device *device, const char *name,
		       char path[PATH_MAX]);

/* Marks the devices that have fallen off the bus. True if that is news. */
bool gpulock_pci_find_lost(const char *root, struct inventory *inventory);

/* The same and, if the search needs links, the NUMA nodes and the links by those and by PCIe. */
void gpulock_pci_describe(const struct search *search, struct inventory *inventory);

#endif
