// SPDX-License-Identifier: MIT
/* NVIDIA's cards and MIG instances as NVML shows them. All of this runs in a child. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "device/entry.h"
#include "device/nvidia/nvidia.h"
#include "device/nvidia/nvml.h"

/* Fills in what a card and an instance both have. Returns NVML's code. */
static int describe(const struct nvml *nvml, nvml_device handle, struct device *device)
{
	char uuid[NVML_TEXT_SIZE] = "", id[ENTRY_SIZE] = "";
	struct nvml_memory memory;
	int code = nvml->uuid(handle, uuid, sizeof(uuid) - 1);
	bool tagged = gpulock_entry_is_uuid(uuid); /* Jetson's is not */

	if (code)
		return code;
	snprintf(id, sizeof(id), "%s%s", tagged ? "" : "GPU-", uuid);
	gpulock_id_normalise(id);
	if (!(tagged ? gpulock_text_is_name(id) : gpulock_id_is_nvidia(id)))
		return NVML_NOT_FOUND;
	memcpy(device->id, id, sizeof(device->id));
	if (!nvml->name || nvml->name(handle, device->name, sizeof(device->name) - 1))
		device->name[0] = '\0';
	device->memory = nvml->memory && !nvml->memory(handle, &memory) ? memory.total : 0;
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

static int add_card(const struct nvml *nvml, unsigned int index, struct inventory *inventory)
{
	unsigned int mig = 0, pending;
	struct device card = { 0 };
	nvml_device handle;
	int code = nvml->by_index(index, &handle);

	if (code == NVML_NO_PERMISSION || code == NVML_BLOCKED) {
		inventory->shut_out = NVIDIA_NO_ACCESS;
		return NVML_OK;
	}
	if (!code)
		code = describe(nvml, handle, &card);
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

static int list(void *data)
{
	struct inventory *inventory = data;
	unsigned int count = 0;
	struct nvml nvml;
	int error = gpulock_nvml_open(&nvml), trouble;

	if (error)
		return error;
	trouble = nvml.count(&count);
	for (unsigned int i = 0; i < count; i++) {
		int result = add_card(&nvml, i, inventory);

		if (result < 0)
			return result;
		/* A sick card leaves the others usable, but may shift their numbers. */
		if (result) {
			trouble = result;
			inventory->irregular = true;
			inventory->shut_out =
				"NVML cannot identify one of the cards; see nvidia-smi";
		}
	}
	return trouble && !inventory->count ? gpulock_nvml_failure("listing the GPUs", trouble) : 0;
}

int gpulock_nvidia_list_nvml(const struct search *search, struct inventory *inventory)
{
	gpulock_inventory_clear(inventory);
	return gpulock_ask_driver(search, "the NVIDIA driver (NVML)", list, inventory);
}
