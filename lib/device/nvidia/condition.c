// SPDX-License-Identifier: MIT
/* What NVML says of the cards' health, modes and links. */
#include <stdio.h>
#include <string.h>

#include "device/entry.h"
#include "device/nvidia/nvidia.h"

int gpulock_nvml_read_id(const struct nvml *nvml, nvml_device handle, char id[NAME_SIZE])
{
	char uuid[NVML_TEXT_SIZE] = "", normal[ENTRY_SIZE] = "";
	int code = nvml->uuid(handle, uuid, sizeof(uuid) - 1);
	bool tagged = gpulock_entry_is_uuid(uuid); /* Jetson's is not */

	if (code)
		return code;
	snprintf(normal, sizeof(normal), "%s%s", tagged ? "" : "GPU-", uuid);
	gpulock_id_normalise(normal);
	if (!(tagged ? gpulock_text_is_name(normal) : gpulock_id_is_nvidia(normal)))
		return NVML_NOT_FOUND;
	memcpy(id, normal, NAME_SIZE);
	return NVML_OK;
}

enum health gpulock_nvml_diagnose(int code)
{
	switch (code) {
	case NVML_GPU_LOST:
		return HEALTH_LOST;
	case NVML_NEEDS_RESET:
		return HEALTH_NEEDS_RESET;
	case NVML_NO_POWER:
	case NVML_NO_INTERRUPT:
	case NVML_UNKNOWN:
		return HEALTH_UNRESPONSIVE;
	default:
		return HEALTHY;
	}
}

static void give_handle(struct inventory *inventory, const char *id, nvml_device handle,
			nvml_device *cards)
{
	for (size_t i = 0; i < inventory->count; i++) {
		struct device *device = &inventory->devices[i];

		if (strcmp(device->parent[0] ? device->parent : device->id, id))
			continue;
		cards[i] = handle;
		if (is_gone(device))
			device->health = HEALTHY;
	}
}

/* By index, since a search by UUID can fail for every card when one is lost. */
int gpulock_nvml_find_cards(const struct nvml *nvml, struct inventory *inventory,
			    nvml_device cards[MAX_DEVICES])
{
	enum health worst = HEALTHY;
	unsigned int count = 0;
	int last_error = nvml->count(&count), unexplained = NVML_OK;

	memset(cards, 0, MAX_DEVICES * sizeof(nvml_device));
	for (unsigned int index = 0; index < count; index++) {
		char id[NAME_SIZE];
		nvml_device handle;
		int code = nvml->by_index(index, &handle);

		if (!code)
			code = gpulock_nvml_read_id(nvml, handle, id);
		if (!code)
			give_handle(inventory, id, handle, cards);
		worst = MAX(worst, gpulock_nvml_diagnose(code));
		last_error = code ? code : last_error;
	}
	for (size_t i = 0; i < inventory->count; i++) {
		struct device *device = &inventory->devices[i];

		if (cards[i] || device->health == HEALTH_LOST)
			continue;
		/*
		 * NVML either fails for a lost card or leaves it out. But a device with no PCI
		 * address was listed by CUDA, which may know it by another UUID.
		 */
		if (worst || (!last_error && device->pci[0]))
			device->health = worst ? worst : HEALTH_UNRESPONSIVE;
		else
			unexplained = last_error ? last_error : NVML_NOT_FOUND;
	}
	return unexplained;
}

static void read_mode(const struct nvml *nvml, nvml_device card, bool mps, struct device *device)
{
	enum nvml_compute_mode mode;
	int code = nvml->compute_mode ? nvml->compute_mode(card, &mode) : NVML_UNSUPPORTED;

	if (code == NVML_GPU_LOST)
		device->health = HEALTH_LOST;
	/* A card's mode does not apply to its MIG instances. */
	if (code || device->parent[0])
		return;
	/* MPS runs all of its clients as one process. */
	device->exclusive = !mps && (mode == NVML_ONE_THREAD || mode == NVML_ONE_PROCESS);
	if (device->health <= HEALTH_PROHIBITED)
		device->health = mode == NVML_PROHIBITED ? HEALTH_PROHIBITED : HEALTHY;
}

static void read_recovery(const struct nvml *nvml, nvml_device card, struct device *device)
{
	struct nvml_field field = { .id = NVML_RECOVERY_ACTION };
	unsigned long long action;

	if (is_gone(device) || !gpulock_nvml_read_fields(nvml, card, &field, 1, &action))
		return;
	if (action != NVML_NO_RECOVERY && action != NVML_RECOVER_IMEX)
		device->health = HEALTH_NEEDS_RESET;
	else if (device->health == HEALTH_NEEDS_RESET)
		device->health = HEALTHY;
}

/* Until a card in MIG mode has an instance, procfs shows it as an ordinary one. */
static void read_mig_mode(const struct nvml *nvml, nvml_device card, struct device *device)
{
	unsigned int enabled, pending;

	if (is_gone(device) || device->parent[0] || !nvml->mig_mode ||
	    nvml->mig_mode(card, &enabled, &pending))
		return;
	if (enabled)
		device->health = HEALTH_EMPTY_MIG;
	else if (device->health == HEALTH_EMPTY_MIG)
		device->health = HEALTHY;
}

void gpulock_nvml_examine(const struct nvml *nvml, struct inventory *inventory,
			  const struct selection *selection, const nvml_device cards[MAX_DEVICES])
{
	for (size_t i = 0; i < selection->count; i++) {
		size_t position = selection->indices[i];

		if (!cards[position])
			continue;
		read_mode(nvml, cards[position], inventory->mps, &inventory->devices[position]);
		read_recovery(nvml, cards[position], &inventory->devices[position]);
	}
	/* Of every card, since one that CUDA leaves out may shift the numbers of the selected. */
	for (size_t i = 0; i < inventory->count; i++)
		if (cards[i])
			read_mig_mode(nvml, cards[i], &inventory->devices[i]);
}

/* Behind an NVSwitch the far end of a link is no GPU, so the question is about each pair. */
void gpulock_nvml_find_links(const struct nvml *nvml, struct inventory *inventory,
			     const struct selection *selection,
			     const nvml_device cards[MAX_DEVICES])
{
	for (size_t i = 0; nvml->peer_status && i < selection->count; i++) {
		for (size_t j = 0; j < i; j++) {
			size_t a = selection->indices[i], b = selection->indices[j];
			enum nvml_peer_status status;

			/* MIG instances cannot use NVLink. */
			if (cards[a] && cards[b] && !inventory->devices[a].parent[0] &&
			    !inventory->devices[b].parent[0] &&
			    !nvml->peer_status(cards[a], cards[b], NVML_BY_NVLINK, &status) &&
			    status == NVML_PEERS)
				gpulock_inventory_link(inventory, a, b, LINK_DIRECT);
		}
	}
}
