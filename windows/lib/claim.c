// SPDX-License-Identifier: MIT
#include "claim.h"

#include <sddl.h>
#include <stdio.h>

/* Everyone, at any integrity level, may wait and release, and see that this is so. */
#define PERMISSIONS "D:(A;;0x120001;;;WD)S:(ML;;NW;;;LW)"
#define POLL_MS 2 /* for what cannot be waited on */

int gpulock_object_open(const char *key, const char *suffix, HANDLE *object)
{
	SECURITY_ATTRIBUTES security = { .nLength = sizeof(security) };
	char name[MAX_PATH];
	int ret;

	*object = NULL;
	snprintf(name, sizeof(name), OBJECT_PREFIX "%s%s", key, suffix);
	/* CreateMutex() would ask for every right, which another user's mutex does not give. */
	if (ConvertStringSecurityDescriptorToSecurityDescriptorA(
		    PERMISSIONS, SDDL_REVISION_1, &security.lpSecurityDescriptor, NULL))
		*object = CreateMutexExA(&security, name, 0, SYNCHRONIZE | MUTEX_MODIFY_STATE);
	ret = *object ? GetLastError() == ERROR_ALREADY_EXISTS
		      : gpulock_failure_system("cannot open the mutex %s", name);
	LocalFree(security.lpSecurityDescriptor);
	return ret;
}

void gpulock_claims_drop(struct claim *claims, size_t count)
{
	for (struct claim *claim = claims; claim < claims + count; claim++) {
		if (claim->mark)
			CloseHandle(claim->mark);
		if (claim->owned)
			ReleaseMutex(claim->mutex);
		claim->mark = NULL;
		claim->owned = false;
	}
}

/* Waits for all of the claims' mutexes, or for the first. A dead owner's is as good as any. */
static int own(struct claim **claims, DWORD count, bool all, DWORD time)
{
	HANDLE mutexes[MAXIMUM_WAIT_OBJECTS] = { 0 };
	DWORD result;

	for (DWORD i = 0; i < count; i++)
		mutexes[i] = claims[i]->mutex;
	result = WaitForMultipleObjects(count, mutexes, all, time);
	if (result == WAIT_FAILED)
		return gpulock_failure_system("cannot wait for a mutex");
	for (DWORD i = 0; result != WAIT_TIMEOUT && i < count; i++)
		claims[i]->owned =
			all || result == WAIT_OBJECT_0 + i || result == WAIT_ABANDONED_0 + i;
	return 0;
}

/* Marks a claim whose mutex we own, or gives that up if the last holder's mark is still there. */
static int mark(struct claim *claim, bool *lingering)
{
	int ret = gpulock_object_open(claim->key, "+mark", &claim->mark);

	if (ret)
		gpulock_claims_drop(claim, 1);
	*lingering |= ret > 0;
	return MIN(ret, 0);
}

/* Marks the claims that a wait has won and then, if `more`, takes those that are free. */
static int gather(struct claim *claims, size_t count, size_t needed, bool more, bool *lingering)
{
	size_t held = 0;
	int ret = 0;

	for (struct claim *claim = claims; !ret && claim < claims + count; claim++) {
		if (claim->owned)
			ret = mark(claim, lingering);
		claim->missed = !claim->mark;
		held += !claim->missed;
	}
	for (struct claim *claim = claims; more && !ret && claim < claims + count; claim++) {
		if (held == needed || claim->mark)
			continue;
		ret = own(&claim, 1, false, 0);
		if (!ret && claim->owned)
			ret = mark(claim, lingering);
		claim->missed = !claim->mark;
		held += !claim->missed;
	}
	return ret || held == needed ? ret : -EBUSY;
}

/* Nothing is held during a wait, so requests cannot deadlock each other. */
int gpulock_claims_take(struct claim *claims, size_t count, size_t needed, int64_t deadline)
{
	/* Windows takes so many in one step, and then nobody ever finds a part of them taken. */
	bool all = needed == count && count <= MAXIMUM_WAIT_OBJECTS;

	for (bool first = true;; first = false) {
		struct claim *awaited[MAXIMUM_WAIT_OBJECTS];
		DWORD length = 0, time = gpulock_wait_time(deadline);
		bool lingering = false;
		int ret;

		for (size_t i = 0; i < count && length < COUNT_OF(awaited); i++)
			if (first || all || claims[i].missed)
				awaited[length++] = &claims[i];
		ret = own(awaited, length, all,
			  count > COUNT_OF(awaited) ? MIN(time, POLL_MS) : time);
		if (!ret)
			ret = gather(claims, count, needed, !all, &lingering);
		if (ret)
			gpulock_claims_drop(claims, count);
		if (ret != -EBUSY || gpulock_clock_now() >= deadline)
			return ret;
		if (lingering)
			Sleep(POLL_MS);
	}
}
