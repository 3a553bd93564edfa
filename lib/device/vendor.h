/* SPDX-License-Identifier: MIT */
/* The sources of an inventory, and what they share. */
#ifndef GPULOCK_DEVICE_VENDOR_H
#define GPULOCK_DEVICE_VENDOR_H

#include <limits.h>

#include "base/child.h"
#include "device/device.h"

#define ALL_NEEDS (NEED_ORDINALS | NEED_MEMORY | NEED_VISIBILITY | NEED_HEALTH | NEED_LINKS)

struct vendor {
	/* Fills an empty inventory, and gives ordinals. Finding nothing is no error. */
	int (*find)(const struct search *search, struct inventory *inventory);
	/* As gpulock_inventory_mask(). May be NULL. */
	void (*mask)(const struct inventory *inventory, const struct selection *selection,
		     bool by_uuid, struct buffer *changes);
};

extern const struct vendor gpulock_declared, gpulock_nvidia, gpulock_amd, gpulock_placeholder;

/* Asks one vendor. */
int gpulock_vendor_find(enum device_kind kind, const struct search *search,
			struct inventory *inventory);
/* Asks each vendor in turn. Unlike gpulock_inventory_read(), it remembers nothing. */
int gpulock_inventory_find(const struct search *search, struct inventory *inventory);
/* The same through the cache, which holds one answer for the whole process. */
int gpulock_inventory_find_cached(struct search search, struct inventory *inventory);
/* The second half of gpulock_inventory_select(). */
int gpulock_inventory_choose(struct inventory *inventory, const char *list,
			     struct selection *selection);

void gpulock_inventory_clear(struct inventory *inventory);
/* Appends a copy of `device`, masked. -E2BIG past MAX_DEVICES. */
int gpulock_inventory_add(struct inventory *inventory, const struct device *device);

/* Has a child fill `inventory`, within the search's limits and DRIVER_PATIENCE. */
int gpulock_ask_driver(const struct search *search, const char *what, child_fn *work,
		       struct inventory *inventory);

/* A path under the search's root. Returns `path`. */
char *gpulock_search_path(const struct search *search, char path[SEARCH_PATH_SIZE],
			  const char *format, ...) PRINTF_LIKE(3, 4);
bool gpulock_search_exists(const struct search *search, const char *name);

/*
 * 0 if this process may open a device node, else a negative errno. It heeds cgroups, and does not
 * open the node, which can wake a card and take seconds.
 */
int gpulock_node_access(const char *path);

/* Appends the devices in the text of GPULOCK_DEVICES. */
int gpulock_declared_parse(const char *text, struct inventory *inventory);

/* The position of the placeholder with this ordinal or id, appended if need be; or an error. */
int gpulock_placeholder_get(struct inventory *inventory, const char *entry);

#endif
