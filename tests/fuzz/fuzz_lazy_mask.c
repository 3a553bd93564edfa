// SPDX-License-Identifier: MIT
/* The input is what a process asks of a lazy job's keeper: its GPULOCK_IDS, a newline, its mask. */
#include <stdio.h>

#include "fuzz/fuzz.h"
#include "run/lazy.h"

void fuzz(char *text, size_t size)
{
	static struct gpulock_lock lock = { .selection = { 2, { 3, 1 } }, .inventory.count = 4 };
	const char *former = strsep(&text, "\n");
	struct selection before, places;
	int early, error;

	for (size_t i = 0; i < lock.inventory.count; i++)
		snprintf(lock.inventory.devices[i].id, NAME_SIZE,
			 "GPU-aaaa000%zu-1111-2222-3333-444455556666", i);
	early = lazy_mask_read(text, former, NULL, 2, &before);
	error = lazy_mask_read(text, former, &lock, 2, &places);
	/* What is settled without the lock would be settled the same way with it. */
	ensure(!early || error);
	if (error) {
		ensure_explained(error);
		return;
	}
	ensure(!before.count == !places.count && places.count <= 2);
	for (size_t i = 0; i < places.count; i++)
		ensure(places.indices[i] < 2 && (!i || places.indices[i] != places.indices[0]));
}
