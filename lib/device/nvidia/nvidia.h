/* SPDX-License-Identifier: MIT */
/* The ways to list and examine NVIDIA's cards, short of starting CUDA. */
#ifndef GPULOCK_DEVICE_NVIDIA_NVIDIA_H
#define GPULOCK_DEVICE_NVIDIA_NVIDIA_H

#include "device/nvidia/nvml.h"
#include "device/vendor.h"

#define TEGRA_MARK "/etc/nv_tegra_release"

/* How far the kernel's list can be trusted, from best to worst. */
enum nvidia_evidence {
	NVIDIA_COMPLETE,
	NVIDIA_PLAUSIBLE, /* the ids are right, unless MIG is on where we cannot see it */
	NVIDIA_UNIDENTIFIED, /* there is a GPU that only a driver library can name */
	NVIDIA_NO_SIGN, /* as under WSL, or before anything has loaded the module */
};

/* Lists the cards in /proc that this process may open, in PCI order. An error, or the evidence. */
int gpulock_nvidia_list_proc(const struct search *search, struct inventory *inventory);

/* Even a card that this process may not open counts: a container can lack the nodes as well. */
bool gpulock_nvidia_is_in_kernel(void);
/* The size of a GPU that has no memory of its own, as in GB10 and Jetson: all of the system's. */
uint64_t gpulock_nvidia_unified_memory(void);

/*
 * Reads the text of /proc/driver/nvidia/gpus/<pci>/information into a zeroed device. The id stays
 * empty if the driver has yet to learn it. False if the card is excluded from use.
 */
bool gpulock_nvidia_parse_information(const char *text, struct device *device);

/*
 * Replaces the kernel's list with NVML's cards and MIG instances, and their health. Fails as
 * gpulock_nvml_open() does.
 */
int gpulock_nvidia_list_nvml(const struct search *search, struct inventory *inventory);
/* What that has opened, with NVML_IN_PLACE. */
extern struct nvml gpulock_nvml_in_place;
/* Adds health and sizes to the kernel's list. Fails only if NVML is silent, or if cancelled. */
int gpulock_nvidia_examine(const struct search *search, struct inventory *inventory);

#define NVIDIA_NO_ACCESS "this process may not open /dev/nvidia*; check its groups and its cgroup"

/* With NVML open. A call to it that fails changes nothing. */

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
