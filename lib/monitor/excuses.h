/* SPDX-License-Identifier: MIT */
/* Processes that a request must not wait for although they hold no lock: it might wait for ever. */
#ifndef GPULOCK_MONITOR_EXCUSES_H
#define GPULOCK_MONITOR_EXCUSES_H

#include "monitor/outsiders.h"

struct requester {
	bool strict; /* it has asked to wait for everyone that it can */
	bool is_job; /* the caller will use the device itself, and is not about to start a job */
	bool exclusive;
	pid_t holders[16]; /* the last that it has seen */
	size_t holder_count;
};

/* Is the process the caller, one that may be waiting for the caller, or part of its job? */
bool gpulock_is_own(const struct requester *requester, const struct use *use);
/* Does it use the lock, and merely keep some memory between its turns? `total` is the device's. */
bool gpulock_takes_turns(const struct requester *requester, const struct use *use, int64_t total);
void gpulock_remember_holder(struct requester *requester, pid_t pid);

#endif
