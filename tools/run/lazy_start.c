// SPDX-License-Identifier: MIT
/* Starting a lazy job: whether it can be one, and what its command sees before any grant. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "run/budget.h"
#include "run/lazy.h"

#define HOOK_FILE "libgpulock-hook.so"
#ifndef HOOK_FROM_BINDIR
#define HOOK_FROM_BINDIR "../lib/gpulock"
#endif

/* The driver would pass over a hook that it cannot load in silence, so it is tried here. */
static int find_hook(char hook[PATH_MAX])
{
	char folder[PATH_MAX], path[PATH_MAX + sizeof("/" HOOK_FROM_BINDIR "/" HOOK_FILE)];
	ssize_t length = readlink("/proc/self/exe", folder, sizeof(folder));
	char *slash = memrchr(folder, '/', MAX(length, 0));
	void *library;

	if (!slash || gpulock_proc_is_outer())
		return failure(ENOENT, "/proc does not show this PID namespace");
	*slash = '\0';
	snprintf(path, sizeof(path), "%s/" HOOK_FILE, folder);
	if (access(path, F_OK))
		snprintf(path, sizeof(path), "%s/" HOOK_FROM_BINDIR "/" HOOK_FILE, folder);
	if (!realpath(path, hook))
		return failure_errno("cannot find %s", path);
	if (strchr(hook, ':'))
		return failure(EINVAL, "the driver cannot load %s, as its path has a colon", hook);
	library = dlopen(hook, RTLD_NOW);
	if (!library || !dlsym(library, "InitializeInjection"))
		return failure(ENOEXEC, "cannot load the hook (%s)", dlerror());
	return 0;
}

/* Frameworks read their limits before they start CUDA, so the largest card stands in for each. */
static int export_budget(const struct lazy_plan *plan, struct gpulock_lock *lock, bool cap)
{
	const struct device *devices = lock->inventory.devices;
	const char *token = lock->hold->token ? lock->hold->token : "";
	uint32_t weight = plan->request->weight;
	size_t largest = lock->selection.indices[0];
	struct token_entry entry;
	struct path path = { 0 };
	char size[UNITS_SIZE];

	for (size_t i = 0; i < lock->selection.count; i++)
		if (devices[lock->selection.indices[i]].memory > devices[largest].memory)
			largest = lock->selection.indices[i];
	while (gpulock_token_next(&token, &entry) > 0)
		if (!strcmp(entry.scope.key, devices[largest].id) &&
		    entry.scope.within.depth < MAX_DEPTH)
			path = entry.scope.within;
	if (plan->request->memory &&
	    !gpulock_weigh_memory(plan->request->memory, devices[largest].memory, &path, &weight))
		return failure(ERANGE, "%s is more memory than any of the GPUs is known to have",
			       gpulock_format_size(size, plan->request->memory));
	path.steps[path.depth++].weight = weight;
	for (lock->selection.count = 0; lock->selection.count < plan->count;)
		lock->selection.indices[lock->selection.count++] = largest;
	return budget_export_ahead(lock, &path, cap);
}

static int write_environment(const struct lazy_plan *plan, const char *hook,
			     struct gpulock_lock *lock)
{
	struct buffer *text = &lock->variables;
	const size_t count = 5;

	for (size_t i = 0; i < plan->count; i++)
		gpulock_buffer_printf(text, "%s%zu", i ? "," : "CUDA_VISIBLE_DEVICES=", i);
	gpulock_buffer_printf(text, "%cGPULOCK_COUNT=%zu%cGPULOCK_IDS%c", 0, plan->count, 0, 0);
	gpulock_buffer_printf(text, LAZY_VARIABLE "=%s%c" HOOK_VARIABLE "=%s", plan->job, 0, hook);
	lock->changes = calloc(count + 1, sizeof(*lock->changes));
	if (text->failed || !lock->changes)
		return failure_memory();
	for (size_t i = 0; i < count; i++)
		lock->changes[i] = i ? strchr(lock->changes[i - 1], '\0') + 1 : text->data;
	return 0;
}

static int hold_throughout(const struct run_options *options, const char *why)
{
	if (!options->quiet)
		complain("--lazy: %s; holding the lock throughout", why);
	return 0;
}

int lazy_plan(struct gpulock_request *request, struct run_options *options,
	      struct gpulock_lock **lock)
{
	static struct lazy_plan plan;
	const char *taken = getenv(HOOK_VARIABLE);
	char hook[PATH_MAX];
	int ret;

	if (!gpulock_entry_is_blank(getenv(LAZY_VARIABLE)))
		return hold_throughout(options, "this is within a lazy job");
	if (!gpulock_entry_is_blank(taken))
		return failure(EEXIST,
			       "--lazy needs " HOOK_VARIABLE ", which is already set to '%s'",
			       taken);
	if (gpulock_isolation_is_gvisor())
		return hold_throughout(options, "gVisor does not tell a keeper who is asking");
	if (find_hook(hook))
		return hold_throughout(options, gpulock_message());
	ret = private_lock_empty(request, lock, &plan.count);
	if (ret)
		return ret < 0 ? ret : hold_throughout(options, "there is no NVIDIA GPU to lock");
	plan.request = request;
	snprintf(plan.job, sizeof(plan.job), "%016" PRIx64 "%016" PRIx64, gpulock_random(),
		 gpulock_random());
	ret = export_budget(&plan, *lock, options->cap);
	(*lock)->selection.count = 0;
	/* The keeper leaves the working directory before it locks. */
	if (!ret && getenv("GPULOCK_DIR") && setenv("GPULOCK_DIR", (*lock)->hold->dir.path, 1))
		ret = failure_memory();
	if (!ret)
		ret = write_environment(&plan, hook, *lock);
	if (ret)
		gpulock_release(*lock);
	else
		options->plan = &plan;
	return ret;
}
