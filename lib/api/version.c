// SPDX-License-Identifier: MIT
#include "gpulock.h"

const char *gpulock_version(void)
{
	return GPULOCK_VERSION;
}
