// SPDX-License-Identifier: MIT
/*
 * What is locked on a machine with no GPU. Masks are neither read nor written, so that a script
 * behaves as it would unwrapped. GPULOCK_IDS does their job instead: inside a lock on index-3,
 * ordinal 0 is index-3.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/entry.h"
#include "device/vendor.h"

#define PREFIX "index-"

static int number_in_id(const char *id)
{
	return strncmp(id, PREFIX, strlen(PREFIX)) ? -1 : gpulock_entry_number(id + strlen(PREFIX));
}

/* The position of index-`number`, which gets `ordinal` if it is new. */
static int get(struct inventory *inventory, int number, int ordinal)
{
	struct device device = { .minor = -1 };
	size_t position;
	int error;

	snprintf(device.id, sizeof(device.id), PREFIX "%d", number);
	for (position = 0; position < inventory->count; position++)
		if (!strcmp(inventory->devices[position].id, device.id))
			return (int)position;
	error = gpulock_inventory_add(inventory, &device);
	if (error)
		return error;
	inventory->devices[position].ordinal = ordinal;
	return (int)position;
}

int gpulock_placeholder_get(struct inventory *inventory, const char *entry)
{
	int ordinal = gpulock_entry_number(entry);
	int number = ordinal >= 0 ? ordinal : number_in_id(entry);

	if (number < 0 || number == INT_MAX)
		return failure(ENODEV, "there is no device '%s': this machine has no GPU", entry);
	/* Those that find() listed are numbered by position. */
	if (ordinal >= 0 && (size_t)ordinal < inventory->count &&
	    inventory->devices[ordinal].ordinal == ordinal)
		return ordinal;
	return get(inventory, number, number);
}

static int find(const struct search *search, struct inventory *inventory)
{
	const char *held = secure_getenv("GPULOCK_IDS");
	char entry[ENTRY_SIZE];

	(void)search;
	while (gpulock_entry_next(&held, entry) && inventory->count < MAX_DEVICES)
		if (number_in_id(entry) >= 0)
			get(inventory, number_in_id(entry), (int)inventory->count);
	if (!inventory->count)
		get(inventory, 0, 0);
	return 0;
}

const struct vendor gpulock_placeholder = { find, NULL };
