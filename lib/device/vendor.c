// SPDX-License-Identifier: MIT
/* The table of vendors. */
#include "device/vendor.h"

static const struct vendor *const vendors[] = {
	[DEVICE_PLACEHOLDER] = &gpulock_placeholder,
	[DEVICE_DECLARED] = &gpulock_declared,
	[DEVICE_NVIDIA] = &gpulock_nvidia,
	[DEVICE_AMD] = &gpulock_amd,
};

int gpulock_vendor_find(enum device_kind kind, const struct search *search,
			struct inventory *inventory)
{
	gpulock_inventory_clear(inventory);
	inventory->kind = kind;
	inventory->mps = false;
	return vendors[kind]->find(search, inventory);
}

int gpulock_inventory_find(const struct search *search, struct inventory *inventory)
{
	enum device_kind fallback = DEVICE_PLACEHOLDER;
	const char *shut_out = NULL;

	for (enum device_kind kind = DEVICE_DECLARED; kind < COUNT_OF(vendors); kind++) {
		int error = gpulock_vendor_find(kind, search, inventory);

		if (error || inventory->count)
			return error;
		if (!shut_out && inventory->shut_out) {
			shut_out = inventory->shut_out;
			fallback = kind;
		}
	}
	if (!shut_out)
		return gpulock_vendor_find(fallback, search, inventory);
	/* There is a GPU that we may not open. A placeholder would give it a second lock name. */
	inventory->kind = fallback;
	inventory->shut_out = shut_out;
	return 0;
}

void gpulock_inventory_mask(const struct inventory *inventory, const struct selection *selection,
			    bool by_uuid, struct buffer *changes)
{
	if (vendors[inventory->kind]->mask)
		vendors[inventory->kind]->mask(inventory, selection, by_uuid, changes);
}
