/* SPDX-License-Identifier: MIT */
/* Reading and writing the variables that hide devices. NULL is a variable that is not set. */
#ifndef GPULOCK_DEVICE_MASK_H
#define GPULOCK_DEVICE_MASK_H

#include "device/device.h"

enum mask_kind {
	MASK_UNSET,
	MASK_OF_IDS, /* means the same however the driver orders the devices */
	MASK_OF_NUMBERS,
};

/* Gives ordinals as CUDA_VISIBLE_DEVICES would, if the driver's order is the inventory's. */
enum mask_kind gpulock_mask_apply_cuda(struct inventory *inventory, const char *mask);
/* The same for ROCR_VISIBLE_DEVICES, and HIP_VISIBLE_DEVICES on top of it. */
void gpulock_mask_apply_rocm(struct inventory *inventory, const char *rocr, const char *hip);

/* As gpulock_inventory_mask(). */
void gpulock_mask_write_cuda(const struct inventory *inventory, const struct selection *selection,
			     bool by_uuid, struct buffer *changes);
void gpulock_mask_write_rocm(const struct inventory *inventory, const struct selection *selection,
			     bool by_uuid, struct buffer *changes);

/* Lists the devices that have an ordinal, in that order. */
void gpulock_mask_visible(const struct inventory *inventory, struct selection *visible);
/* The reverse: numbers `visible` from 0, and hides the rest. */
void gpulock_mask_show(struct inventory *inventory, const struct selection *visible);

/* Appends a position, unless it is there already. */
bool gpulock_selection_add(struct selection *selection, size_t position);

#endif
