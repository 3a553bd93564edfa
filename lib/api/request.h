/* SPDX-License-Identifier: MIT */
/* What the public calls share. */
#ifndef GPULOCK_API_REQUEST_H
#define GPULOCK_API_REQUEST_H

#include "wait/wait.h"

void gpulock_request_init(struct gpulock_request *request);
/* Writes what descendants get: the variables in `devices`, and those that lead to the lock. */
int gpulock_hold_export(struct hold *hold, const struct buffer *devices, struct buffer *variables);

#endif
