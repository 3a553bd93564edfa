/* SPDX-License-Identifier: MIT */
/* Asking the driver about the devices that a request could take. It starts no thread. */
#ifndef GPULOCK_MONITOR_INQUIRY_H
#define GPULOCK_MONITOR_INQUIRY_H

#include "monitor/outsiders.h"
#include "monitor/survey.h"

/* The caller sets the first members, and zeroes the rest. The driver stays open until the end. */
struct inquiry {
	struct inventory *inventory;
	struct selection *selection;
	const struct directory *dir;
	struct requester requester;
	uint64_t idle_memory;
	int64_t deadline; /* of the present look */
	int cancel_fd;

	struct survey *survey; /* NULL while nothing is open */
	unsigned int asked, heard; /* a bit for each source, in the present look */
	bool answered; /* the inventory has had the driver's word, or the driver has failed */
	bool found_broken; /* that word changed which cards are broken */
	bool excused; /* the last look found a large process of the requester's own job */
};

/* As gpulock_inventory_search(), but the driver stays open for a look. It pauses as a look does. */
int gpulock_inquiry_search(struct inquiry *inquiry, const char *list, struct search search,
			   int64_t pause);
/*
 * Fills one result for each selected device, and brings the inventory up to date: sizes, health,
 * modes, and NVLinks if it was read with NEED_LINKS. -EINPROGRESS at `pause`: call it again to go
 * on. -ETIMEDOUT at the deadline, and -ECANCELED once `cancel_fd` is readable.
 */
int gpulock_inquiry_look(struct inquiry *inquiry, int64_t pause, struct outsiders *results);
/*
 * Has the driver ready for a look, without waiting for it, and passes on to the inventory what it
 * has said so far. Unless this is called at every tick, the driver closes after a few seconds.
 */
void gpulock_inquiry_stand_by(struct inquiry *inquiry);
/* May a driver be kept open between looks? */
bool gpulock_driver_may_stay(const struct directory *dir, const struct inventory *inventory);
/* Closes the driver. The next call opens it again. */
void gpulock_inquiry_end(struct inquiry *inquiry);

#endif
