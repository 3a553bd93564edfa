// SPDX-License-Identifier: MIT
/*
 * GPULOCK_TOKEN tells a process what its ancestors hold, so that it does not wait for them. It is a
 * list of KEY+GRANT. The grant names an object that goes with the lock, as the token does not.
 */
#include <stdio.h>
#include <string.h>

#include "api/request.h"
#include "device/entry.h"
#include "hold.h"

static bool is_in_force(const char *grant)
{
	char name[MAX_PATH];
	HANDLE object;

	snprintf(name, sizeof(name), OBJECT_PREFIX "%s", grant);
	object = OpenMutexA(SYNCHRONIZE, FALSE, name);
	if (object)
		CloseHandle(object);
	return object != NULL;
}

bool gpulock_token_holds(const char *key)
{
	const char *token = gpulock_getenv("GPULOCK_TOKEN");
	size_t length = strlen(key);
	char entry[ENTRY_SIZE];

	while (gpulock_entry_next(&token, entry))
		if (!strncmp(entry, key, length) && entry[length] == '+' &&
		    is_in_force(entry + length))
			return true;
	return false;
}

int gpulock_hold_export(struct hold *hold, const struct buffer *devices, struct buffer *variables)
{
	const char *outer = gpulock_getenv("GPULOCK_TOKEN"), *separator = outer ? "," : "";
	char grant[ENTRY_SIZE - KEY_SIZE];
	int ret;

	snprintf(grant, sizeof(grant), "+%lx.%lx.%llx", GetCurrentProcessId(),
		 GetThreadId(hold->keeper), (unsigned long long)gpulock_clock_now());
	if (hold->grant)
		CloseHandle(hold->grant);
	ret = gpulock_object_open("", grant, &hold->grant);
	if (devices->length)
		gpulock_buffer_add(variables, devices->data, devices->length);
	gpulock_buffer_printf(variables, "GPULOCK_TOKEN=%s", outer ? outer : "");
	for (size_t i = 0; i < hold->count; i++) {
		if (hold->claims[i].mark) {
			gpulock_buffer_printf(variables, "%s%s%s", separator, hold->claims[i].key,
					      grant);
			separator = ",";
		}
	}
	gpulock_buffer_add(variables, "", 1);
	return MIN(ret, 0);
}
