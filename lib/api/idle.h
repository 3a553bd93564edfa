/* SPDX-License-Identifier: MIT */
/* Steering a request away from devices that someone is using without a lock. */
#ifndef GPULOCK_API_IDLE_H
#define GPULOCK_API_IDLE_H

#include "api/request.h"

struct idle_judge {
	const struct gpulock_request *request;
	const struct gpulock_lock *lock; /* whose selection is still that of the candidates */
	const struct wish *wish;
	int64_t first_look, next_look;
};

/* A wish's judge; `data` is a struct idle_judge. */
int gpulock_idle_judge(void *data, size_t free_count);

#endif
