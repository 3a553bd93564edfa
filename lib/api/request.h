/* SPDX-License-Identifier: MIT */
/* The insides of the public types. */
#ifndef GPULOCK_API_REQUEST_H
#define GPULOCK_API_REQUEST_H

#include "device/device.h"
#include "wait/wait.h"

struct gpulock_request {
	char *devices; /* or NULL */
	int needed; /* how many devices, or GPULOCK_ALL; 0 if not set */
	char name[NAME_SIZE]; /* or empty */
	bool by_uuid;
	struct terms terms;
};

struct gpulock_lock {
	struct grant grant;
	char name[NAME_SIZE]; /* empty for devices */
	bool by_uuid;
	struct buffer variables; /* each followed by a NUL; made on first use */
	const char **changes; /* points into them */
	struct selection selection; /* what is held */
	struct inventory inventory;
};

void gpulock_request_init(struct gpulock_request *request);
/* Drops unhealthy devices from the selection, and says how many of the rest are needed. */
int gpulock_request_count(const struct gpulock_request *request, struct gpulock_lock *lock,
			  size_t *needed);
/* Writes what descendants get: the variables in `devices`, and those that lead to the lock. */
int gpulock_hold_export(struct hold *hold, const struct buffer *devices, struct buffer *variables);

#endif
