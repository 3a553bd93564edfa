/* SPDX-License-Identifier: MIT */
/*
 * A thread that takes snapshots until the process ends, and hands over the newest. A holder that is
 * stuck in the driver can block whoever reads its arguments, and the keys must go on working.
 */
#ifndef GPULOCK_TOOLS_TOP_SAMPLER_H
#define GPULOCK_TOOLS_TOP_SAMPLER_H

#include "private.h"

/* Returns a descriptor that is readable while sampler_take() has news, or an error. */
int sampler_start(int64_t interval);
/* Applies to the wait that is under way. */
void sampler_set_interval(int64_t interval);
/* The caller frees the snapshot, which is NULL if there is no new one, or if the thread has died.
 */
int sampler_take(struct snapshot **snapshot);

#endif
