// SPDX-License-Identifier: MIT
/* The input is four lines: GPULOCK_DEVICES, a mask, a second mask for HIP, and a device list. */
#include "device/entry.h"
#include "device/mask.h"
#include "device/vendor.h"
#include "fuzz/fuzz.h"

#define CARD(n) "GPU-aaaa000" #n "-1111-2222-3333-444455556666"

struct card {
	const char *id, *parent;
	uint32_t gpu_instance;
};

static const struct card nvidia[] = {
	{ .id = CARD(0) },
	{ .id = CARD(1) },
	{ .id = "MIG-bbbb0000-1111-2222-3333-444455556666", .parent = CARD(2) },
	{ .id = "MIG-" CARD(2) ".1.0", .parent = CARD(2), .gpu_instance = 1 },
};

static const struct card amd[] = {
	{ .id = "GPU-00000000000000a1" },
	{ .id = "GPU-00000000000000a2" },
	{ .id = "GPU-b000000000000000" },
};

static struct inventory inventory;

static void fill(enum device_kind kind, const struct card *cards, size_t count)
{
	gpulock_inventory_clear(&inventory);
	inventory.kind = kind;
	for (size_t i = 0; i < count; i++) {
		struct device device = { .gpu_instance = cards[i].gpu_instance };

		gpulock_text_append(device.id, NAME_SIZE, "%s", cards[i].id);
		if (cards[i].parent)
			gpulock_text_append(device.parent, NAME_SIZE, "%s", cards[i].parent);
		ensure(!gpulock_inventory_add(&inventory, &device));
	}
}

/* The ordinals must be 0 to some N, each once. */
static void ensure_numbered(void)
{
	bool seen[MAX_DEVICES] = { false };
	int count = 0, highest = -1;

	for (size_t i = 0; i < inventory.count; i++) {
		int ordinal = inventory.devices[i].ordinal;

		ensure(ordinal >= -1 && ordinal < (int)inventory.count);
		if (ordinal < 0)
			continue;
		ensure(!seen[ordinal]);
		seen[ordinal] = true;
		highest = MAX(highest, ordinal);
		count++;
	}
	ensure(highest == count - 1);
}

static void apply(const char *mask, const char *hip)
{
	if (inventory.kind == DEVICE_AMD)
		gpulock_mask_apply_rocm(&inventory, mask, hip);
	else
		gpulock_mask_apply_cuda(&inventory, mask);
	ensure_numbered();
}

/* A child that is given the mask for a selection sees just that, in the same order. */
static void ensure_inherited(const struct selection *chosen, bool by_uuid)
{
	struct buffer changes = { 0 };
	struct selection visible;
	const char *first;

	if (inventory.kind == DEVICE_AMD)
		gpulock_mask_write_rocm(&inventory, chosen, by_uuid, &changes);
	else
		gpulock_mask_write_cuda(&inventory, chosen, by_uuid, &changes);
	first = strchr(changes.data, '=') + 1;
	if (inventory.hip_mask)
		apply(NULL, first);
	else
		apply(first, strchr(strchr(first, '\0') + 1, '=') + 1);
	gpulock_mask_visible(&inventory, &visible);
	ensure(visible.count == chosen->count);
	ensure(!memcmp(visible.indices, chosen->indices, chosen->count * sizeof(size_t)));
	free(changes.data);
}

static void choose(const char *mask, const char *hip, const char *list)
{
	struct selection chosen;
	int error;

	apply(mask, hip);
	error = gpulock_inventory_choose(&inventory, list, &chosen);
	if (error) {
		ensure_explained(error);
		return;
	}
	ensure(chosen.count >= 1 && chosen.count <= inventory.count);
	for (size_t i = 0; i < chosen.count; i++)
		ensure(inventory.devices[chosen.indices[i]].ordinal >= 0);
	ensure_inherited(&chosen, false);
	ensure_inherited(&chosen, true);
}

static bool declare(const char *text)
{
	int error;

	fill(DEVICE_DECLARED, NULL, 0);
	error = gpulock_declared_parse(text, &inventory);
	if (error)
		ensure_explained(error);
	for (size_t i = 0; !error && i < inventory.count; i++) {
		const char *id = inventory.devices[i].id;
		bool whole_card;

		ensure_sound_key(id);
		ensure(id[0] != KEY_NAMED && gpulock_entry_number(id) < 0);
		ensure(gpulock_entry_find(&inventory, id, &whole_card) == (int)i);
		for (size_t j = 0; j < inventory.count; j++)
			ensure(inventory.devices[i].links[j] == inventory.devices[j].links[i] &&
			       (strchr(text, '/') || !inventory.devices[i].links[j]));
	}
	return !error;
}

/* "unset" stands for a variable that is not set, or a list that is not given. */
static const char *next_line(char **text)
{
	const char *line = strsep(text, "\n");

	return line && strcmp(line, "unset") ? line : NULL;
}

void fuzz(char *text, size_t size)
{
	const char *declared = strsep(&text, "\n"), *mask = next_line(&text);
	const char *hip = next_line(&text), *list = next_line(&text);

	(void)size;
	if (declare(declared))
		choose(mask, hip, list);
	fill(DEVICE_NVIDIA, nvidia, COUNT_OF(nvidia));
	choose(mask, hip, list);
	fill(DEVICE_AMD, amd, COUNT_OF(amd));
	choose(mask, hip, list);
	inventory.hip_mask = true;
	choose(mask, hip, list);
}
