// SPDX-License-Identifier: MIT
#include "device/mask.h"

#include <string.h>

#include "device/entry.h"

bool gpulock_selection_add(struct selection *selection, size_t position)
{
	for (size_t i = 0; i < selection->count; i++)
		if (selection->indices[i] == position)
			return false;
	selection->indices[selection->count++] = position;
	return true;
}

void gpulock_mask_visible(const struct inventory *inventory, struct selection *visible)
{
	visible->count = 0;
	for (size_t i = 0; i < inventory->count; i++) {
		int ordinal = inventory->devices[i].ordinal;

		if (ordinal >= 0) {
			visible->indices[ordinal] = i;
			visible->count++;
		}
	}
}

void gpulock_mask_show(struct inventory *inventory, const struct selection *visible)
{
	for (size_t i = 0; i < inventory->count; i++)
		inventory->devices[i].ordinal = -1;
	for (size_t i = 0; i < visible->count; i++)
		inventory->devices[visible->indices[i]].ordinal = (int)i;
}

static void show_all(struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++)
		inventory->devices[i].ordinal = (int)i;
}

/* CUDA allows a sign, and ignores whatever follows the digits. Negative if there is no number. */
static int64_t loose_number(const char *entry)
{
	bool negative = gpulock_text_skip(&entry, '-');
	uint64_t number;

	if (!negative)
		gpulock_text_skip(&entry, '+');
	if (!gpulock_text_number(&entry, 10, INT32_MAX, &number))
		return -1;
	return negative ? -(int64_t)number : (int64_t)number;
}

/* The position that an entry names, or a negative number. */
static int64_t read_cuda_entry(const struct inventory *inventory, const char *entry, bool *by_id,
			       bool *whole_card)
{
	int64_t position = -1;

	/* A declared id may be any word, even one that starts with a digit. */
	if (gpulock_entry_is_uuid(entry) ||
	    (inventory->kind == DEVICE_DECLARED && gpulock_entry_number(entry) < 0))
		position = gpulock_entry_find(inventory, entry, whole_card);
	*by_id = position >= 0 || loose_number(entry) < 0;
	return *by_id ? position : loose_number(entry);
}

enum mask_kind gpulock_mask_apply_cuda(struct inventory *inventory, const char *mask)
{
	bool of_ids = true, needs_driver = false;
	struct selection visible = { 0 };
	char entry[ENTRY_SIZE];

	if (!mask) {
		show_all(inventory);
		return MASK_UNSET;
	}
	while (gpulock_entry_next(&mask, entry)) {
		bool by_id, whole_card = false;
		int64_t position = read_cuda_entry(inventory, entry, &by_id, &whole_card);

		/* A mask is all numbers or all ids. An entry unlike the first ends it. */
		if (!visible.count)
			of_ids = by_id;
		if (by_id != of_ids || position < 0 || position >= (int64_t)inventory->count)
			break;
		/* For the UUID of a MIG card, only the driver knows which instance it shows. */
		needs_driver |= whole_card;
		if (!gpulock_selection_add(&visible, (size_t)position)) {
			/* CUDA hides every device if one is listed twice. */
			visible.count = 0;
			gpulock_mask_show(inventory, &visible);
			return MASK_OF_IDS;
		}
	}
	gpulock_mask_show(inventory, &visible);
	return of_ids && !needs_driver ? MASK_OF_IDS : MASK_OF_NUMBERS;
}

/* Each of ROCm's layers chooses among what the one before it left. */
static void apply_rocm_layer(struct inventory *inventory, const char *mask, bool stop_at_repeat)
{
	struct selection before, after = { 0 };
	char entry[ENTRY_SIZE];

	if (!mask)
		return;
	gpulock_mask_visible(inventory, &before);
	while (gpulock_entry_next(&mask, entry)) {
		int number = gpulock_entry_number(entry), position = -1;
		bool whole_card;

		if (number >= 0 && (size_t)number < before.count)
			position = (int)before.indices[number];
		else if (gpulock_entry_is_uuid(entry))
			position = gpulock_entry_find(inventory, entry, &whole_card);
		if (position < 0 || inventory->devices[position].ordinal < 0)
			break;
		if (!gpulock_selection_add(&after, (size_t)position) && stop_at_repeat)
			break;
	}
	gpulock_mask_show(inventory, &after);
}

void gpulock_mask_apply_rocm(struct inventory *inventory, const char *rocr, const char *hip)
{
	show_all(inventory);
	apply_rocm_layer(inventory, rocr, true);
	apply_rocm_layer(inventory, hip, false);
}

static void write_list(const char *name, const struct inventory *inventory,
		       const struct selection *selection, bool by_uuid, struct buffer *changes)
{
	gpulock_buffer_printf(changes, "%s=", name);
	for (size_t i = 0; i < selection->count; i++) {
		const struct device *device = &inventory->devices[selection->indices[i]];

		if (i)
			gpulock_buffer_add(changes, ",", 1);
		if (!by_uuid)
			gpulock_buffer_printf(changes, "%zu", selection->indices[i]);
		else if (!device->parent[0] || gpulock_id_is_nvidia(device->id))
			gpulock_buffer_printf(changes, "%s", device->id);
		else /* undoes what gpulock_id_normalise() did to an old MIG name */
			gpulock_buffer_printf(changes, "MIG-%s/%u/%u", device->parent,
					      device->gpu_instance, device->compute_instance);
	}
	gpulock_buffer_add(changes, "", 1);
}

static void write_change(const char *change, struct buffer *changes)
{
	gpulock_buffer_add(changes, change, strlen(change) + 1);
}

/* Many programs fail on a UUID, so use numbers unless they might select the wrong card. */
void gpulock_mask_write_cuda(const struct inventory *inventory, const struct selection *selection,
			     bool by_uuid, struct buffer *changes)
{
	by_uuid |= inventory->irregular || gpulock_inventory_find_broken(inventory);
	write_list("CUDA_VISIBLE_DEVICES", inventory, selection, by_uuid, changes);
	write_change("CUDA_DEVICE_ORDER=PCI_BUS_ID", changes);
}

void gpulock_mask_write_rocm(const struct inventory *inventory, const struct selection *selection,
			     bool by_uuid, struct buffer *changes)
{
	struct selection in_order = { .count = selection->count };

	by_uuid |= gpulock_inventory_find_broken(inventory) != NULL;
	/* ROCm takes no id for a partition or for a card without a UUID. Those ids have a dot. */
	for (size_t i = 0; i < inventory->count; i++)
		by_uuid &= !strchr(inventory->devices[i].id, '.');
	for (size_t i = 0; i < in_order.count; i++)
		in_order.indices[i] = i;
	if (inventory->hip_mask) {
		write_list("HIP_VISIBLE_DEVICES", inventory, selection, by_uuid, changes);
		/* Or else OpenCL would escape an inherited ROCR_VISIBLE_DEVICES. */
		write_list("GPU_DEVICE_ORDINAL", inventory, selection, by_uuid, changes);
		write_change("ROCR_VISIBLE_DEVICES", changes);
	} else {
		write_list("ROCR_VISIBLE_DEVICES", inventory, selection, by_uuid, changes);
		write_list("HIP_VISIBLE_DEVICES", inventory, &in_order, false, changes);
		write_change("GPU_DEVICE_ORDINAL", changes);
	}
	write_change("CUDA_VISIBLE_DEVICES", changes);
}
