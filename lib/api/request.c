// SPDX-License-Identifier: MIT
#include "api/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "monitor/outsiders.h"

#define KNOWN_FLAGS                                                                               \
	(GPULOCK_INTERRUPTIBLE | GPULOCK_UUID_MASK | GPULOCK_PREFER_IDLE | GPULOCK_REQUIRE_IDLE | \
	 GPULOCK_ANY_THREAD | GPULOCK_NICE | GPULOCK_PACK | GPULOCK_SPREAD |                      \
	 GPULOCK_AWAIT_OUTSIDERS | GPULOCK_IGNORE_OUTSIDERS)

void gpulock_request_init(struct gpulock_request *request)
{
	*request = (struct gpulock_request){
		.weight = WEIGHT_EXCLUSIVE,
		.idle_memory = DEFAULT_IDLE_MEMORY,
		.timeout_ms = -1,
		.kill_after_ms = DEFAULT_KILL_AFTER_MS,
		.cancel_fd = -1,
	};
}

int gpulock_request_new(struct gpulock_request **request)
{
	if (!request)
		return failure_null();
	*request = malloc(sizeof(**request));
	if (!*request)
		return failure_memory();
	gpulock_request_init(*request);
	return 0;
}

void gpulock_request_free(struct gpulock_request *request)
{
	if (request)
		free(request->devices);
	free(request);
}

int gpulock_request_set_devices(struct gpulock_request *request, const char *list)
{
	char *copy;

	if (!request || !list)
		return failure_null();
	copy = strdup(list);
	if (!copy)
		return failure_memory();
	free(request->devices);
	request->devices = copy;
	return 0;
}

int gpulock_request_set_count(struct gpulock_request *request, int count)
{
	if (!request)
		return failure_null();
	if (count != GPULOCK_ALL && (count < 1 || count > MAX_DEVICES))
		return failure(EINVAL, "cannot take %d devices: the count is from 1 to %d", count,
			       MAX_DEVICES);
	request->count = count;
	return 0;
}

int gpulock_request_set_name(struct gpulock_request *request, const char *name)
{
	if (!request || !name)
		return failure_null();
	if (!gpulock_text_is_name(name))
		return failure(
			EINVAL,
			"'%.80s' is not a name: use 1 to %d letters, digits, '.', '_' or '-'", name,
			NAME_SIZE - 1);
	snprintf(request->name, sizeof(request->name), "%s", name);
	return 0;
}

static int set_share(struct gpulock_request *request, uint32_t weight, uint64_t memory)
{
	if (!request)
		return failure_null();
	request->weight = weight;
	request->memory = memory;
	return 0;
}

int gpulock_request_set_shared(struct gpulock_request *request)
{
	return set_share(request, 0, 0);
}

int gpulock_request_set_fraction(struct gpulock_request *request, uint32_t numerator,
				 uint32_t denominator)
{
	uint64_t weight;

	if (!numerator || numerator > denominator)
		return failure(EINVAL, "a fraction must be more than 0 and at most 1");
	/* Rounded down, so that n times 1/n always fits. */
	weight = (uint64_t)numerator * WEIGHT_WHOLE / denominator;
	return set_share(request, (uint32_t)MAX(weight, 1), 0);
}

int gpulock_request_set_memory(struct gpulock_request *request, uint64_t bytes)
{
	if (!bytes)
		return failure(EINVAL, "a memory budget must be more than 0");
	return set_share(request, 0, bytes);
}

int gpulock_request_set_timeout(struct gpulock_request *request, int64_t timeout_ms)
{
	if (!request)
		return failure_null();
	request->timeout_ms = timeout_ms;
	return 0;
}

int gpulock_request_set_label(struct gpulock_request *request, const char *label)
{
	char clean[LABEL_SIZE];

	if (!request || !label)
		return failure_null();
	if (!gpulock_text_clean(clean, sizeof(clean), label))
		return failure(EINVAL, "the label is longer than %d bytes", LABEL_SIZE - 1);
	snprintf(request->label, LABEL_SIZE, "%s", clean);
	return 0;
}

int gpulock_request_set_cancel_fd(struct gpulock_request *request, int fd)
{
	if (!request)
		return failure_null();
	if (fd < -1)
		return failure(EBADF, "%d is not a descriptor", fd);
	request->cancel_fd = fd;
	return 0;
}

int gpulock_request_set_progress(struct gpulock_request *request, gpulock_progress_fn *progress,
				 void *data)
{
	if (!request)
		return failure_null();
	request->progress = progress;
	request->progress_data = data;
	return 0;
}

int gpulock_request_set_flags(struct gpulock_request *request, unsigned int flags)
{
	if (!request)
		return failure_null();
	if (flags & ~KNOWN_FLAGS)
		return failure(EINVAL, "libgpulock " GPULOCK_VERSION " does not know the flags %#x",
			       flags & ~KNOWN_FLAGS);
	if (flags & GPULOCK_PACK && flags & GPULOCK_SPREAD)
		return failure(EINVAL, "a request cannot both pack and spread");
	if (flags & GPULOCK_REQUIRE_IDLE && flags & GPULOCK_IGNORE_OUTSIDERS)
		return failure(EINVAL,
			       "a request cannot both require an idle GPU and ignore outsiders");
	request->packing = flags & GPULOCK_PACK ? PACK : PACK_BY_POLICY;
	if (flags & GPULOCK_SPREAD)
		request->packing = SPREAD;
	request->nice = flags & GPULOCK_NICE;
	request->by_uuid = flags & GPULOCK_UUID_MASK;
	request->idleness = flags & GPULOCK_PREFER_IDLE ? IDLE_PREFERRED : IDLE_IGNORED;
	request->ignore_outsiders = flags & GPULOCK_IGNORE_OUTSIDERS;
	if (flags & GPULOCK_AWAIT_OUTSIDERS)
		request->idleness = IDLE_AWAITED;
	if (flags & GPULOCK_REQUIRE_IDLE)
		request->idleness = IDLE_REQUIRED;
	request->any_thread = flags & GPULOCK_ANY_THREAD;
	request->interruptible = flags & GPULOCK_INTERRUPTIBLE;
	return 0;
}

int gpulock_request_set_idle_memory(struct gpulock_request *request, uint64_t bytes)
{
	if (!request)
		return failure_null();
	request->idle_memory = bytes;
	return 0;
}
