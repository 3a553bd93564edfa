/* SPDX-License-Identifier: MIT */
/* What the public calls share. */
#ifndef GPULOCK_API_REQUEST_H
#define GPULOCK_API_REQUEST_H

#include "wait/wait.h"

void gpulock_request_init(struct gpulock_request *request);
/* As gpulock_probe(). A caller that will take a card for a job can leave `health` to the wait. */
int gpulock_probe_with(int count, bool health, enum gpulock_state *state);
/* Writes what descendants get: the variables in `devices`, and those that lead to the lock. */
int gpulock_hold_export(struct hold *hold, const struct buffer *devices, struct buffer *variables);

#endif
