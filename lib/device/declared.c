// SPDX-License-Identifier: MIT
/* GPULOCK_DEVICES: an inventory that the user declares, in place of detection. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "device/entry.h"
#include "device/mask.h"
#include "device/vendor.h"
#include "gpulock.h"

static int parse_entry(char *entry, struct inventory *inventory)
{
	struct device device = { .minor = -1 };
	char *memory = strchr(entry, ':');

	if (memory)
		*memory++ = '\0';
	entry = gpulock_text_trim(entry);
	if (!gpulock_text_is_name(entry) || gpulock_entry_number(entry) >= 0)
		return failure(EINVAL,
			       "'%s' is not an id: use 1 to 64 letters, digits, '.', '_' or '-', "
			       "and not digits alone",
			       entry);
	if (memory && (gpulock_parse_size(memory, &device.memory) || !device.memory))
		return failure(EINVAL, "'%s' is not an amount of memory", memory);
	if (memory && device.memory < 1 << 20 && !strpbrk(memory, "bBkKmMgGtT"))
		return failure(EINVAL, "the size '%s' needs a unit, such as M or G", memory);
	memcpy(device.id, entry, strlen(entry));
	gpulock_id_normalise(device.id);
	for (size_t i = 0; i < inventory->count; i++)
		if (!strcmp(inventory->devices[i].id, device.id))
			return failure(EINVAL, "'%s' is there twice", entry);
	return gpulock_inventory_add(inventory, &device);
}

int gpulock_declared_parse(const char *text, struct inventory *inventory)
{
	bool grouped = strchr(text, '/');
	size_t first = inventory->count; /* of the group */
	char entry[ENTRY_SIZE];

	if (gpulock_entry_has_quotes(text))
		return failure(EINVAL, "GPULOCK_DEVICES " QUOTES_LEFT_IN);
	while (gpulock_entry_next_before(&text, ",/", entry)) {
		int error = parse_entry(entry, inventory);

		if (error)
			return failure(-error,
				       "GPULOCK_DEVICES: %s; it should look like a:24G,b:24G",
				       gpulock_message());
		for (size_t i = first; grouped && i < inventory->count; i++)
			gpulock_inventory_link(inventory, i, inventory->count - 1, LINK_DIRECT);
		if (text && text[-1] == '/')
			first = inventory->count;
	}
	return 0;
}

static int find(const struct search *search, struct inventory *inventory)
{
	const char *text = secure_getenv("GPULOCK_DEVICES");
	int error;

	(void)search;
	if (gpulock_entry_is_blank(text))
		return 0;
	error = gpulock_declared_parse(text, inventory);
	gpulock_mask_apply_cuda(inventory, secure_getenv("CUDA_VISIBLE_DEVICES"));
	return error;
}

const struct vendor gpulock_declared = { find, gpulock_mask_write_cuda };
