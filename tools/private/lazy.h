/* SPDX-License-Identifier: MIT */
/* What `gpulock run --lazy` needs of the library beyond private.h. */
#ifndef GPULOCK_TOOLS_PRIVATE_LAZY_H
#define GPULOCK_TOOLS_PRIVATE_LAZY_H

#include "format/token.h"
#include "private.h"

/*
 * Makes a lock that holds nothing, on which a job can start. Its selection has the cards that would
 * do, of which the request needs `count`. Returns 1, with no lock, if they are not NVIDIA's.
 */
int private_lock_empty(const struct gpulock_request *request, struct gpulock_lock **result,
		       size_t *count);

#endif
