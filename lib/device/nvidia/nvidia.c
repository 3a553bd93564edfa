// SPDX-License-Identifier: MIT
/* Lists and numbers NVIDIA's cards from procfs, NVML or CUDA: the cheapest that is reliable. */
#include "device/nvidia/nvidia.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/entry.h"
#include "device/library.h"
#include "device/mask.h"
#include "device/nvidia/cuda.h"
#include "device/pci.h"
#include "gpulock.h"

/* Is this the library's own answer, rather than a timeout or a failure to start the child? */
static bool is_driver_error(int error)
{
	return error == -ENOENT || error == -ENOEXEC || error == -ENODEV || error == -EIO;
}

/*
 * Under MPS, numbers refer to the daemon's own list of cards. A client that finds no daemon carries
 * on without it, so the variable alone proves nothing.
 */
static bool uses_mps(const struct search *search)
{
	const char *folder = secure_getenv("CUDA_MPS_PIPE_DIRECTORY");
	char control[SEARCH_PATH_SIZE];

	snprintf(control, sizeof(control), "%s/control",
		 folder && folder[0] ? folder : "/tmp/nvidia-mps");
	return gpulock_search_exists(search, control);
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
	if (!is_driver_error(error))
		return error;
	gpulock_inventory_clear(inventory);
	if (evidence == NVIDIA_NO_SIGN && error != -EIO)
		return 0;
	/*
	 * The kernel's list will do without the cards' memory. It will also do without knowing
	 * about MIG if no library is installed, since nothing here can then use a card.
	 */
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

/* Which of NEED_ORDINALS and NEED_VISIBILITY cannot be met without asking CUDA. */
static unsigned int uncertain_needs(const struct search *search, const struct inventory *inventory,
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

static int find_match(const struct inventory *inventory, const struct device *from_cuda)
{
	/* The tag is left out, since CUDA's UUIDs do not come with one. */
	for (size_t i = 0; i < inventory->count; i++)
		if (!strcmp(inventory->devices[i].id + strlen("GPU"),
			    from_cuda->id + strlen("GPU")))
			return (int)i;
	return failure(EIO, "CUDA has a device %s that cannot be identified; see nvidia-smi -L",
		       from_cuda->id);
}

static int adopt_ordinals(struct inventory *inventory, const struct inventory *from_cuda,
			  bool keep_guessed)
{
	struct selection guessed, visible = { 0 };

	for (size_t i = 0; i < from_cuda->count; i++) {
		int position = find_match(inventory, &from_cuda->devices[i]);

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

/* `from_cuda` is room for CUDA's answer. */
static int assign_ordinals(const struct search *search, struct inventory *inventory,
			   struct inventory *from_cuda)
{
	enum mask_kind mask =
		gpulock_mask_apply_cuda(inventory, secure_getenv("CUDA_VISIBLE_DEVICES"));
	unsigned int uncertain;
	int error;

	inventory->irregular |= inventory->mps;
	uncertain = uncertain_needs(search, inventory, mask);
	error = gpulock_cuda_list(
		search, search->needs & uncertain ? CUDA_AS_MASKED : CUDA_IF_RUNNING, from_cuda);
	if (error == -EAGAIN && !(search->needs & uncertain)) {
		inventory->known &= ~uncertain;
		return 0;
	}
	if (error && error != -ENODEV)
		return failure(is_driver_error(error) ? EIO : -error,
			       "cannot tell how CUDA numbers the GPUs: %s; name devices by UUID%s",
			       gpulock_message(),
			       inventory->irregular ? "" : ", or set CUDA_DEVICE_ORDER=PCI_BUS_ID");
	if (from_cuda->count == 1 && !(uncertain & NEED_VISIBILITY) &&
	    is_known_by_other_name(search, inventory))
		return 0;
	/* CUDA shows one process only some MIG instances. A child can be given any of the rest. */
	return adopt_ordinals(inventory, from_cuda,
			      has_instances(inventory) && !(uncertain & NEED_VISIBILITY));
}

static int find(const struct search *search, struct inventory *inventory)
{
	struct inventory *from_cuda;
	int error = list(search, inventory);

	if (error || !inventory->count)
		return error;
	gpulock_pci_describe(search, inventory);
	from_cuda = malloc(sizeof(*from_cuda));
	error = from_cuda ? assign_ordinals(search, inventory, from_cuda) : failure_memory();
	free(from_cuda);
	return error;
}

const struct vendor gpulock_nvidia = { find, gpulock_mask_write_cuda };
