// SPDX-License-Identifier: MIT
#include "hold.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fd.h"
#include "gpulock.h"

static struct hold *holds; /* guarded by the global lock */

/* Not GetCurrentThreadId(): a lock outlives its thread, and the id may go to another. */
static LONG64 this_thread(void)
{
	static _Thread_local LONG64 serial;
	static LONG64 last;

	if (!serial)
		serial = InterlockedIncrement64(&last);
	return serial;
}

static bool is_held_by_this_thread(const char *key)
{
	LONG64 thread = this_thread();
	bool found = false;

	gpulock_global_lock();
	for (const struct hold *hold = holds; hold; hold = hold->next)
		for (size_t i = 0; hold->thread == thread && i < hold->count; i++)
			found |= hold->claims[i].mark && !strcmp(hold->claims[i].key, key);
	gpulock_global_unlock();
	return found;
}

static int refuse(int error, const char *before, const char *key, const char *after)
{
	bool named = key[0] == KEY_NAMED;

	return failure(error, "%s%s %s%s", before, named ? "the lock" : "device", key + named,
		       after);
}

/* Refuses a wait for an ancestor, which is waiting for us, and an endless one for ourselves. */
static int check_possible(const char *const *keys, size_t count, size_t needed, bool endless)
{
	size_t possible = count;

	for (size_t i = 0; i < count; i++) {
		if (gpulock_token_holds(keys[i])) {
			if (--possible < needed)
				return refuse(ENOTSUP, "an enclosing lock holds ", keys[i],
					      ", and locks do not nest on Windows");
		} else if (endless && is_held_by_this_thread(keys[i]) && --possible < needed) {
			return refuse(EDEADLK,
				      "this thread would wait for ever on its own lock: ", keys[i],
				      "");
		}
	}
	return 0;
}

static unsigned int __stdcall keep(void *data)
{
	struct hold *hold = data;

	hold->result = gpulock_claims_take(hold->claims, hold->count, hold->needed, hold->deadline);
	snprintf(hold->message, sizeof(hold->message), "%s", gpulock_message());
	SetEvent(hold->answered);
	WaitForSingleObject(hold->finished, INFINITE);
	gpulock_claims_drop(hold->claims, hold->count);
	return 0;
}

static int start(struct hold *hold, const char *const *keys)
{
	for (size_t i = 0; i < hold->count; i++) {
		int ret = gpulock_object_open(keys[i], "", &hold->claims[i].mutex);

		if (ret < 0)
			return ret;
		snprintf(hold->claims[i].key, KEY_SIZE, "%s", keys[i]);
	}
	hold->answered = CreateEventA(NULL, TRUE, FALSE, NULL);
	if (hold->answered)
		hold->finished = CreateEventA(NULL, TRUE, FALSE, NULL);
	if (!hold->finished)
		return gpulock_failure_system("cannot create an event");
	return gpulock_thread_start(keep, hold, &hold->keeper);
}

static int await_answer(const struct hold *hold, bool waited)
{
	const struct claim *claim = hold->claims;

	WaitForSingleObject(hold->answered, INFINITE);
	if (hold->result != -EBUSY)
		return hold->result ? failure(-hold->result, "%s", hold->message) : 0;
	while (!claim->missed)
		claim++;
	/* A wait for all of them does not tell which was in the way. */
	return refuse(waited ? ETIMEDOUT : EBUSY, waited ? "timed out: " : "", claim->key,
		      hold->count > 1 ? ", or another that was asked for, is held" : " is held");
}

int gpulock_hold_take(const char *const *keys, size_t count, size_t needed,
		      const struct gpulock_request *request, int64_t deadline, struct hold **result)
{
	bool waits = request->timeout_ms != 0;
	int ret = check_possible(keys, count, needed, waits && deadline == NEVER);
	struct hold *hold;

	if (ret)
		return ret;
	hold = calloc(1, sizeof(*hold) + count * sizeof(struct claim));
	if (!hold)
		return failure_memory();
	hold->thread = request->any_thread ? 0 : this_thread();
	hold->deadline = waits ? deadline : 0;
	hold->needed = needed;
	hold->count = count;
	ret = start(hold, keys);
	if (!ret)
		ret = await_answer(hold, waits);
	if (ret) {
		gpulock_hold_release(hold);
		return ret;
	}
	gpulock_global_lock();
	hold->next = holds;
	*result = holds = hold;
	gpulock_global_unlock();
	return 0;
}

static void close_if_open(HANDLE handle)
{
	if (handle)
		CloseHandle(handle);
}

void gpulock_hold_release(struct hold *hold)
{
	gpulock_global_lock();
	for (struct hold **link = &holds; *link; link = &(*link)->next) {
		if (*link == hold) {
			*link = hold->next;
			break;
		}
	}
	gpulock_global_unlock();
	close_if_open(hold->grant);
	if (hold->keeper) {
		SetEvent(hold->finished);
		WaitForSingleObject(hold->keeper, INFINITE);
	}
	close_if_open(hold->keeper);
	close_if_open(hold->answered);
	close_if_open(hold->finished);
	for (size_t i = 0; i < hold->count; i++)
		close_if_open(hold->claims[i].mutex);
	free(hold);
}
