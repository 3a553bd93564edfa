// SPDX-License-Identifier: MIT
/* From a list of ordinals and ids to the devices that it means. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "device/entry.h"
#include "device/mask.h"
#include "device/vendor.h"
#include "gpulock.h"

/* Ends the message with the masks that are in force, and yields -ENODEV. */
static int explain_masks(const struct inventory *inventory)
{
	static const char *const masks[] = { "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
					     "HIP_VISIBLE_DEVICES" };

	for (size_t i = 0; i < (inventory->kind == DEVICE_AMD ? COUNT_OF(masks) : 1); i++) {
		const char *value = secure_getenv(masks[i]);

		if (value)
			gpulock_say("%s; %s is '%s'%s", gpulock_message(), masks[i], value,
				    gpulock_entry_has_quotes(value) ? ", which " QUOTES_LEFT_IN
								    : "");
	}
	return -ENODEV;
}

static int take(const struct inventory *inventory, size_t position, struct selection *selection)
{
	const struct device *device = &inventory->devices[position];

	if (device->ordinal < 0 && device->health >= HEALTH_EMPTY_MIG)
		return gpulock_device_refuse(device);
	if (device->ordinal < 0) {
		gpulock_say("device %s is hidden from this process", device->id);
		return explain_masks(inventory);
	}
	if (!gpulock_selection_add(selection, position))
		return failure(EINVAL, "device %s is listed twice", device->id);
	return 0;
}

static int take_ordinal(const struct inventory *inventory, const char *entry,
			struct selection *selection)
{
	size_t ordinal = (size_t)gpulock_entry_number(entry);
	struct selection visible;

	gpulock_mask_visible(inventory, &visible);
	if (ordinal < visible.count)
		return take(inventory, visible.indices[ordinal], selection);
	gpulock_say("there is no device %s: this process sees %zu, numbered from 0", entry,
		    visible.count);
	return explain_masks(inventory);
}

static int take_id(const struct inventory *inventory, const char *entry,
		   struct selection *selection)
{
	bool whole_card;
	int first = gpulock_entry_find(inventory, entry, &whole_card), error = 0;

	if (first == -ENOTUNIQ)
		return failure(EINVAL, "'%s' fits several devices; give more of the id", entry);
	if (first < 0)
		return failure(ENODEV, "there is no device '%s'; %s", entry,
			       inventory->shut_out ? inventory->shut_out
						   : "'gpulock status' lists the ids");
	if (!whole_card)
		return take(inventory, (size_t)first, selection);
	for (size_t i = 0; i < inventory->count && !error; i++)
		if (!strcmp(inventory->devices[i].parent, inventory->devices[first].parent))
			error = take(inventory, i, selection);
	return error;
}

static int take_entry(struct inventory *inventory, const char *entry, struct selection *selection)
{
	if (inventory->kind == DEVICE_PLACEHOLDER) {
		int position = gpulock_placeholder_get(inventory, entry);

		return position < 0 ? position : take(inventory, (size_t)position, selection);
	}
	if (gpulock_entry_number(entry) >= 0)
		return take_ordinal(inventory, entry, selection);
	return take_id(inventory, entry, selection);
}

static int take_visible(const struct inventory *inventory, struct selection *selection)
{
	gpulock_mask_visible(inventory, selection);
	if (selection->count)
		return 0;
	gpulock_say("no GPU is visible to this process");
	return explain_masks(inventory);
}

/* A lost card may be why a device is missing, and that is -EIO, so that no test skips. */
static int explain_missing(const struct inventory *inventory)
{
	const struct device *device = gpulock_inventory_find_broken(inventory);

	if (!device || device->health < HEALTH_EMPTY_MIG)
		return -ENODEV;
	return failure(EIO, "%s; device %s %s", gpulock_message(), device->id,
		       gpulock_fault_of(device->health)->cause);
}

int gpulock_inventory_choose(struct inventory *inventory, const char *list,
			     struct selection *selection)
{
	char entry[ENTRY_SIZE];
	int error = 0;

	selection->count = 0;
	if (!inventory->count)
		return failure(ENODEV, "no GPU can be used: %s", inventory->shut_out);
	if (!list)
		error = take_visible(inventory, selection);
	while (!error && gpulock_entry_next(&list, entry))
		error = take_entry(inventory, entry, selection);
	return error == -ENODEV ? explain_missing(inventory) : error;
}

/* Refuses what no machine could have, and notes whether ordinals are used. */
static int check_list(const char *list, unsigned int *needs)
{
	char entry[ENTRY_SIZE];

	if (gpulock_entry_has_quotes(list))
		return failure(EINVAL, "the list of devices " QUOTES_LEFT_IN);
	for (size_t count = 1; gpulock_entry_next(&list, entry); count++) {
		gpulock_id_normalise(entry);
		if (count > MAX_DEVICES)
			return failure(E2BIG, "a list may have at most %d devices", MAX_DEVICES);
		if (entry[0] == '-' && gpulock_entry_number(entry + 1) >= 0)
			return failure(EINVAL, "there is no device %s: they are numbered from 0",
				       entry);
		if (!gpulock_text_is_name(entry))
			return failure(EINVAL,
				       "'%s' is not a device: give numbers or ids, separated by "
				       "commas",
				       entry);
		if (gpulock_entry_number(entry) >= 0)
			*needs |= NEED_ORDINALS;
	}
	return 0;
}

int gpulock_gpu_required(void)
{
	static const char *const off_and_on[] = { "0",	"1",   "false", "true",
						  "no", "yes", "off",	"on" };
	const char *value = secure_getenv("GPULOCK_REQUIRE_GPU"), *rest = value;
	char word[ENTRY_SIZE];

	if (!gpulock_entry_next(&rest, word) || (!word[0] && !rest))
		return 0;
	if (gpulock_entry_has_quotes(value))
		return failure(EINVAL, "GPULOCK_REQUIRE_GPU " QUOTES_LEFT_IN);
	for (size_t i = 0; i < COUNT_OF(off_and_on) && !rest; i++)
		if (!strcasecmp(word, off_and_on[i]))
			return (int)(i % 2);
	return failure(EINVAL, "GPULOCK_REQUIRE_GPU is '%s'; set it to 1 or 0", value);
}

int gpulock_inventory_search(struct inventory *inventory, const char *list, struct search search,
			     struct selection *selection)
{
	int required = gpulock_gpu_required();
	int error = required < 0 ? required : check_list(list, &search.needs);

	search.needs |= NEED_VISIBILITY;
	if (!error)
		error = gpulock_inventory_find_cached(search, inventory);
	if (error)
		return error;
	if (required && inventory->kind == DEVICE_PLACEHOLDER)
		return failure(ENXIO, "this machine has no GPU, and GPULOCK_REQUIRE_GPU is set");
	return gpulock_inventory_choose(inventory, list, selection);
}

int gpulock_inventory_select(struct inventory *inventory, const char *list, unsigned int needs,
			     int64_t deadline, struct selection *selection)
{
	return gpulock_inventory_search(inventory, list, (struct search){ "", needs, deadline, -1 },
					selection);
}
