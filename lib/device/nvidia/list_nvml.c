// SPDX-License-Identifier: MIT
/* NVIDIA's cards and MIG instances as NVML shows them. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "device/entry.h"
#include "device/mask.h"
#include "device/nvidia/nvidia.h"

uint64_t gpulock_nvml_read_memory(const struct nvml *nvml, nvml_device handle)
{
	struct nvml_memory memory;
	int code = nvml->memory ? nvml->memory(handle, &memory) : NVML_NOT_FOUND;

	if (code == NVML_UNSUPPORTED)
		return gpulock_nvidia_unified_memory();
	return code ? 0 : memory.total;
}

/* Fills in what a card and an instance both have. Returns NVML's code. */
static int describe(const struct nvml *nvml, nvml_device handle, struct device *device)
{
	int code = gpulock_nvml_read_id(nvml, handle, device->id);

	if (code)
		return code;
	if (!nvml->name || nvml->name(handle, device->name, sizeof(device->name) - 1))
		device->name[0] = '\0';
	device->memory = gpulock_nvml_read_memory(nvml, handle);
	return NVML_OK;
}

static void locate(const struct nvml *nvml, nvml_device handle, struct device *card)
{
	struct nvml_pci pci;
	unsigned int minor;

	card->minor = nvml->minor && !nvml->minor(handle, &minor) ? (int)minor : -1;
	if (nvml->pci && !nvml->pci(handle, &pci))
		snprintf(card->pci, sizeof(card->pci), "%04x:%02x:%02x.0", pci.domain,
			 pci.bus & 0xff, pci.device & 0xff);
}

/* This and add_card() return a negative errno or NVML's code. */
static int add_instances(const struct nvml *nvml, nvml_device handle, const struct device *card,
			 struct inventory *inventory)
{
	size_t before = inventory->count;
	unsigned int slots = 0;
	int result = NVML_UNSUPPORTED;

	inventory->irregular = true;
	if (nvml->mig_slots && nvml->mig_by_index && nvml->gpu_instance && nvml->compute_instance)
		result = nvml->mig_slots(handle, &slots);
	for (unsigned int i = 0; i < slots && !result; i++) {
		struct device device = *card;
		nvml_device instance;

		result = nvml->mig_by_index(handle, i, &instance);
		if (result == NVML_NOT_FOUND || result == NVML_NO_PERMISSION) {
			result = NVML_OK;
			continue;
		}
		memcpy(device.parent, card->id, sizeof(device.parent));
		if (!result)
			result = describe(nvml, instance, &device);
		if (!result)
			result = nvml->gpu_instance(instance, &device.gpu_instance);
		if (!result)
			result = nvml->compute_instance(instance, &device.compute_instance);
		if (!result)
			result = gpulock_inventory_add(inventory, &device);
	}
	/* The card itself is never listed: others lock it by its instances' names. */
	if (inventory->count == before)
		inventory->shut_out = "a card is in MIG mode with no instance for this process; "
				      "see nvidia-smi -L";
	return result;
}

static int add_card(const struct nvml *nvml, unsigned int index, nvml_device *found,
		    struct inventory *inventory)
{
	unsigned int mig = 0, pending;
	struct device card = { .minor = -1 };
	int code = nvml->by_index(index, found);
	nvml_device handle = *found;

	if (code == NVML_NO_PERMISSION || code == NVML_BLOCKED) {
		inventory->shut_out = NVIDIA_NO_ACCESS;
		return NVML_OK;
	}
	if (!code)
		code = describe(nvml, handle, &card);
	card.health = gpulock_nvml_diagnose(code);
	if (card.health) {
		/* It is never locked, so a stand-in name cannot give it a second lock. */
		snprintf(card.id, sizeof(card.id), "unknown-%u", index);
		*found = NULL;
		return gpulock_inventory_add(inventory, &card);
	}
	if (code)
		return code;
	locate(nvml, handle, &card);
	/* The numbers that we export are in PCI order, which NVML does not promise. */
	if (inventory->count && strcmp(inventory->devices[inventory->count - 1].pci, card.pci) >= 0)
		inventory->irregular = true;
	code = nvml->mig_mode ? nvml->mig_mode(handle, &mig, &pending) : NVML_OK;
	if (code && code != NVML_UNSUPPORTED)
		return code;
	if (!code && mig)
		return add_instances(nvml, handle, &card, inventory);
	return gpulock_inventory_add(inventory, &card);
}

/* The kernel still names a card that NVML cannot, or that has vanished from NVML's list. */
static int name_missing(const struct inventory *from_kernel, struct inventory *inventory)
{
	struct selection nameless = { 0 }, missing = { 0 };
	bool whole_card;
	int error = 0;

	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->devices[i].health)
			gpulock_selection_add(&nameless, i);
	for (size_t i = 0; i < from_kernel->count; i++)
		if (gpulock_entry_find(inventory, from_kernel->devices[i].id, &whole_card) < 0)
			gpulock_selection_add(&missing, i);
	for (size_t i = 0; i < missing.count && !error; i++) {
		struct device card = from_kernel->devices[missing.indices[i]];

		if (nameless.count == missing.count) {
			card.health = inventory->devices[nameless.indices[i]].health;
			inventory->devices[nameless.indices[i]] = card;
		} else if (!nameless.count && !inventory->shut_out && inventory->count) {
			card.health = HEALTH_UNRESPONSIVE;
			error = gpulock_inventory_add(inventory, &card);
		}
	}
	return error;
}

int gpulock_nvml_list(const struct nvml *nvml, const struct inventory *from_kernel,
		      struct inventory *inventory, nvml_device cards[MAX_DEVICES])
{
	unsigned int count = 0;
	int last_error = nvml->count(&count);

	gpulock_inventory_clear(inventory);
	for (unsigned int i = 0; i < count; i++) {
		size_t first = inventory->count;
		nvml_device handle = NULL;
		int result = add_card(nvml, i, &handle, inventory);

		if (result < 0)
			return result;
		while (first < inventory->count)
			cards[first++] = handle;
		/* The others stay usable, but their numbers may have shifted. */
		if (result) {
			last_error = result;
			inventory->irregular = true;
			inventory->shut_out =
				"NVML cannot identify one of the cards; see nvidia-smi";
		}
	}
	if (last_error && !inventory->count)
		return gpulock_nvml_failure("listing the GPUs", last_error);
	return name_missing(from_kernel, inventory);
}
