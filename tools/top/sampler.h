/* SPDX-License-Identifier: MIT */
/* A thread that takes snapshots, and hands over the newest through one slot. */
#ifndef GPULOCK_TOOLS_TOP_SAMPLER_H
#define GPULOCK_TOOLS_TOP_SAMPLER_H

#include "private.h"

struct sampler;

/* The thread blocks every signal. */
int sampler_start(int64_t interval, struct sampler **sampler);
/* Frees the sampler, at once even if the driver is stuck. NULL is harmless. */
void sampler_stop(struct sampler *sampler);

/* Applies to the wait that is under way. */
void sampler_set_interval(struct sampler *sampler, int64_t interval);

/* Readable while sampler_take() has news. */
int sampler_fd(const struct sampler *sampler);
/*
 * Empties the slot; the caller frees the snapshot, which is NULL if there is no new one. Once the
 * thread has died and the slot is empty, this fails with the reason.
 */
int sampler_take(struct sampler *sampler, struct snapshot **snapshot);

#endif
