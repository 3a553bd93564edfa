/* SPDX-License-Identifier: MIT */
/* What NVML says of the cards' health, modes and links. A call that fails changes nothing. */
#ifndef GPULOCK_DEVICE_NVIDIA_CONDITION_H
#define GPULOCK_DEVICE_NVIDIA_CONDITION_H

#include "device/device.h"
#include "device/nvidia/nvml.h"

/* Reads a handle's UUID in its normal spelling. Returns NVML's code. */
int gpulock_nvml_read_id(const struct nvml *nvml, nvml_device handle, char id[NAME_SIZE]);

/* The health of a card whose handle or UUID NVML refused with `code`. */
enum health gpulock_nvml_diagnose(int code);

/*
 * Finds the handle of each device's card, or NULL, and notes which cards are gone or have come
 * back. Returns NVML's code if that leaves a card unexplained.
 */
int gpulock_nvml_find_cards(const struct nvml *nvml, struct inventory *inventory,
			    nvml_device cards[MAX_DEVICES]);

/* The rest of the selected devices' health, and their compute mode. */
void gpulock_nvml_examine(const struct nvml *nvml, struct inventory *inventory,
			  const struct selection *selection, const nvml_device cards[MAX_DEVICES]);

/* Adds the NVLinks among them. */
void gpulock_nvml_find_links(const struct nvml *nvml, struct inventory *inventory,
			     const struct selection *selection,
			     const nvml_device cards[MAX_DEVICES]);

/* A card's or an instance's size, or 0. */
uint64_t gpulock_nvml_read_memory(const struct nvml *nvml, nvml_device handle);
/* Lists cards and MIG instances, with each one's card. */
int gpulock_nvml_list(const struct nvml *nvml, const struct inventory *from_kernel,
		      struct inventory *inventory, nvml_device cards[MAX_DEVICES]);

#endif
