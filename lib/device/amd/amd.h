/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_DEVICE_AMD_AMD_H
#define GPULOCK_DEVICE_AMD_AMD_H

#include "device/device.h"

/*
 * Reads the text of a KFD node's properties into a zeroed device. False if the node is not a GPU.
 * The id stays empty if nothing there identifies it.
 */
bool gpulock_amd_parse_properties(const char *text, struct device *device);

#endif
