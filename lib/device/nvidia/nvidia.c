// SPDX-License-Identifier: MIT
/* NVIDIA: which source to believe about the cards, and about their numbers. Cheapest first. */
#include "device/nvidia/nvidia.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/entry.h"
#include "device/library.h"
#include "device/mask.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"
#include "device/pci.h"
#include "gpulock.h"

/* Did a library give this verdict, as opposed to our failing to get one? */
static bool is_verdict(int error)
{
	return error == -ENOENT || error == -ENOEXEC || error == -ENODEV || error == -EIO;
}

/* Under MPS, numbers refer to the daemon's own list of cards. */
static bool uses_mps(const struct search *search)
{
	const char *folder = secure_getenv("CUDA_MPS_PIPE_DIRECTORY");

	return (folder && folder[0]) || gpulock_search_exists(search, "/tmp/nvidia-mps/control");
}

/* -ENOENT if there is no library to ask, and -ENODEV if one says that there is no GPU. */
static int list_by_library(const struct search *search, struct inventory *inventory)
{
	int error = gpulock_nvidia_list_nvml(search, inventory);

	if (error != -ENOENT)
		return error;
	error = gpulock_cuda_list(search, CUDA_UNMASKED, inventory);
	/* It may have left out MIG instances, or cards that the caller had masked. */
	inventory->irregular = true;
	return error == -ENOEXEC ? -ENOENT : error;
}

static int list(const struct search *search, struct inventory *inventory)
{
	int evidence = gpulock_nvidia_list_proc(search, inventory), error;

	if (evidence < 0)
		return evidence;
	if (evidence == NVIDIA_NO_SIGN && !gpulock_library_exists(NVML_LIBRARY) &&
	    !gpulock_library_exists(CUDA_LIBRARY))
		return 0;
	inventory->mps = uses_mps(search);
	if (evidence == NVIDIA_COMPLETE && !(inventory->count && search->needs & NEED_MEMORY)) {
		bool examined = inventory->count && search->needs & NEED_HEALTH;

		inventory->known &= examined ? ~NEED_MEMORY : ~(NEED_MEMORY | NEED_HEALTH);
		return examined ? gpulock_nvidia_examine(search, inventory) : 0;
	}
	error = list_by_library(search, inventory);
	if (!error && !inventory->count && !inventory->shut_out)
		error = failure(ENODEV, "NVML finds none; see what dmesg says");
	if (!is_verdict(error))
		return error;
	gpulock_inventory_clear(inventory);
	if (evidence == NVIDIA_NO_SIGN && error != -EIO)
		return 0;
	/* The memory may stay unknown. So may MIG, where there is no library to use a card with. */
	if ((evidence == NVIDIA_COMPLETE || (evidence == NVIDIA_PLAUSIBLE && error == -ENOENT)) &&
	    gpulock_nvidia_list_proc(search, inventory) == evidence)
		return 0;
	return failure(EIO, "cannot identify this machine's NVIDIA GPU: %s", gpulock_message());
}

/* By default CUDA puts the fastest card first, by a rule that it does not publish. */
static bool is_in_pci_order(const struct inventory *inventory)
{
	const char *order = secure_getenv("CUDA_DEVICE_ORDER");
	const char *model = NULL;

	if (order && !strcmp(order, "PCI_BUS_ID"))
		return true;
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device *device = &inventory->devices[i];

		if (is_gone(device))
			continue;
		if (model &&
		    (strcmp(device->name, model) || !model[0] || !strcmp(model, "Unknown")))
			return false;
		model = device->name;
	}
	return true;
}

static bool has_instances(const struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->devices[i].parent[0])
			return true;
	return false;
}

/* The needs for which applying the mask to our own order is only a guess. */
static unsigned int doubts_about(const struct search *search, const struct inventory *inventory,
				 enum mask_kind mask)
{
	bool renumbered =
		!(search->needs & KEEP_ORDINALS) && gpulock_inventory_find_broken(inventory);
	bool alone = inventory->count == 1 && !inventory->shut_out;
	struct selection visible;

	gpulock_mask_visible(inventory, &visible);
	if (mask == MASK_OF_IDS)
		return has_instances(inventory) && visible.count > 1 ? NEED_ORDINALS : 0;
	if (alone || (!inventory->irregular && !renumbered && is_in_pci_order(inventory)))
		return 0;
	return mask == MASK_UNSET && !inventory->mps ? NEED_ORDINALS
						     : NEED_ORDINALS | NEED_VISIBILITY;
}

static int find_match(const struct inventory *inventory, const struct device *seen)
{
	/* The tag is left out, since CUDA's UUIDs do not come with one. */
	for (size_t i = 0; i < inventory->count; i++)
		if (!strcmp(inventory->devices[i].id + strlen("GPU"), seen->id + strlen("GPU")))
			return (int)i;
	return failure(EIO, "CUDA has a device %s that cannot be identified; see nvidia-smi -L",
		       seen->id);
}

static int adopt_ordinals(struct inventory *inventory, const struct inventory *seen,
			  bool keep_guessed)
{
	struct selection guessed, visible = { 0 };

	for (size_t i = 0; i < seen->count; i++) {
		int position = find_match(inventory, &seen->devices[i]);

		if (position < 0)
			return position;
		if (!gpulock_selection_add(&visible, (size_t)position))
			return failure(EIO, "CUDA has more devices than can be identified; see "
					    "nvidia-smi -L");
	}
	gpulock_mask_visible(inventory, &guessed);
	for (size_t i = 0; keep_guessed && i < guessed.count; i++)
		gpulock_selection_add(&visible, guessed.indices[i]);
	gpulock_mask_show(inventory, &visible);
	return 0;
}

/* With old MIG names, and perhaps on Jetson, NVML and CUDA give one device different UUIDs. */
static bool is_known_by_other_name(const struct search *search, const struct inventory *inventory)
{
	struct selection visible;

	gpulock_mask_visible(inventory, &visible);
	return visible.count == 1 &&
	       (!gpulock_id_is_nvidia(inventory->devices[visible.indices[0]].id) ||
		(inventory->count == 1 && gpulock_search_exists(search, TEGRA_MARK)));
}

/* `seen` is room for CUDA's answer. */
static int number(const struct search *search, struct inventory *inventory, struct inventory *seen)
{
	enum mask_kind mask =
		gpulock_mask_apply_cuda(inventory, secure_getenv("CUDA_VISIBLE_DEVICES"));
	unsigned int doubts;
	int error;

	inventory->irregular |= inventory->mps;
	doubts = doubts_about(search, inventory, mask);
	error = gpulock_cuda_list(search, search->needs & doubts ? CUDA_AS_MASKED : CUDA_IF_RUNNING,
				  seen);
	if (error == -EAGAIN && !(search->needs & doubts)) {
		inventory->known &= ~doubts;
		return 0;
	}
	if (error && error != -ENODEV)
		return failure(is_verdict(error) ? EIO : -error,
			       "cannot tell how CUDA numbers the GPUs: %s; name devices by UUID%s",
			       gpulock_message(),
			       inventory->irregular ? "" : ", or set CUDA_DEVICE_ORDER=PCI_BUS_ID");
	if (seen->count == 1 && !(doubts & NEED_VISIBILITY) &&
	    is_known_by_other_name(search, inventory))
		return 0;
	/* CUDA shows one process only some MIG instances. A child can be given any of the rest. */
	return adopt_ordinals(inventory, seen,
			      has_instances(inventory) && !(doubts & NEED_VISIBILITY));
}

static int find(const struct search *search, struct inventory *inventory)
{
	struct inventory *seen;
	int error = list(search, inventory);

	if (error || !inventory->count)
		return error;
	gpulock_pci_describe(search, inventory);
	seen = malloc(sizeof(*seen));
	error = seen ? number(search, inventory, seen) : failure_memory();
	free(seen);
	return error;
}

const struct vendor gpulock_nvidia = { find, gpulock_mask_write_cuda };
