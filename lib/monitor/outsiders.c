// SPDX-License-Identifier: MIT
#include "monitor/outsiders.h"

#include <string.h>

#include "base/error.h"

int gpulock_outsiders_find(const struct inventory *inventory, const struct selection *selection,
			   uint64_t idle_memory, int64_t deadline, struct outsiders *results)
{
	(void)idle_memory, (void)deadline;
	memset(results, 0, selection->count * sizeof(*results));
	if (inventory->kind == DEVICE_PLACEHOLDER || inventory->kind == DEVICE_DECLARED)
		return 0;
	return failure(ENOTSUP, "cannot tell who is using the GPU: there is no telemetry");
}
