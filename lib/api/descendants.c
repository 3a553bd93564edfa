// SPDX-License-Identifier: MIT
/* Passing a lock on to other processes. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/lazy.h"
#include "api/request.h"
#include "base/cancel.h"
#include "base/error.h"
#include "format/outer.h"

/* Notes in the token what the masks are now, and what `changes` will make of them. */
static void note_masks(const struct directory *dir, const struct buffer *changes,
		       struct buffer *token)
{
	struct masks outer, inner = { .directory = gpulock_file_id(dir->fd) };

	for (size_t i = 0; i < MASK_COUNT; i++) {
		size_t length = strlen(gpulock_mask_names[i]);

		outer.values[i] = inner.values[i] = secure_getenv(gpulock_mask_names[i]);
		for (const char *at = changes->data; at < changes->data + changes->length;
		     at = strchr(at, '\0') + 1)
			if (!strncmp(at, gpulock_mask_names[i], length) && strchr("=", at[length]))
				inner.values[i] = at[length] ? at + length + 1 : NULL;
	}
	if (token->length + MAX_NOTE_LENGTH <= MAX_TOKEN_LENGTH)
		gpulock_outer_format(&outer, &inner, token);
}

int gpulock_hold_export(struct hold *hold, const struct buffer *devices, struct buffer *variables)
{
	const char *directory = secure_getenv("GPULOCK_DIR");
	struct buffer token = { 0 };
	int ret = gpulock_hold_grant(hold, &token);

	if (!ret && devices->length)
		note_masks(&hold->dir, devices, &token);
	if (!ret)
		gpulock_buffer_printf(variables, "GPULOCK_TOKEN=%s%c", token.data, '\0');
	if (devices->length)
		gpulock_buffer_add(variables, devices->data, devices->length);
	/* Within a lazy job, this lock's masks are final, and the hook must not change them. */
	if (devices->length && secure_getenv(LAZY_VARIABLE))
		gpulock_buffer_printf(variables, LAZY_VARIABLE "%c" HOOK_VARIABLE "%c", '\0', '\0');
	variables->failed |= token.failed;
	free(token.data);
	/* A relative path would lead a child that changes its folder to another directory. */
	if (directory && *directory && strcmp(directory, hold->dir.path))
		gpulock_buffer_printf(variables, "GPULOCK_DIR=%s%c", hold->dir.path, '\0');
	return ret;
}

int gpulock_lock_set_pid(struct gpulock_lock *lock, pid_t pid)
{
	DEFER_CANCELLATION;

	return lock ? gpulock_hold_set_pid(lock->hold, pid, true) : failure_null();
}

pid_t gpulock_lock_fork(struct gpulock_lock *lock)
{
	DEFER_CANCELLATION;
	pid_t pid = lock ? gpulock_hold_fork(lock->hold) : failure_null();

	/* Should this fail, the kernel lock holds all the same. */
	if (!pid)
		gpulock_hold_set_pid(lock->hold, getpid(), false);
	return pid;
}
