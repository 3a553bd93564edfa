// SPDX-License-Identifier: MIT
/* `gpulock reserve`, before and after the wait that it shares with `run`. */
#include "reserve/reserve.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "command.h"

/* Lists the ids of the devices on which the owner or a descendant computes. */
static int list_used(pid_t owner, struct buffer *ids)
{
	struct inventory inventory;
	struct selection all;
	const struct reading *reading;
	struct survey *survey;
	bool used[MAX_DEVICES] = { false };
	int error = gpulock_inventory_read(&inventory, NEED_VISIBILITY, NEVER);

	if (error || !has_driver(&inventory))
		return error;
	for (all.count = 0; all.count < inventory.count; all.count++)
		all.indices[all.count] = all.count;
	survey = driver_ask(&inventory, &all, gpulock_clock_now() + DRIVER_PATIENCE);
	reading = survey ? gpulock_survey_reading(survey, SOURCE_TELEMETRY) : NULL;
	for (size_t i = 0; reading && i < reading->count; i++) {
		const struct use *use = &reading->uses[i];
		/* ROCm takes a little of each card that it can see. */
		bool is_slight = inventory.kind == DEVICE_AMD && use->memory < SMALLEST_CONTEXT;

		if (use->foreign || is_desktop(use) || is_slight || used[use->device] ||
		    !owner_has(owner, use->pid))
			continue;
		used[use->device] = true;
		gpulock_buffer_printf(ids, "%s%s", ids->length ? "," : "",
				      inventory.devices[use->device].id);
	}
	gpulock_survey_free(survey);
	return ids->failed ? failure_memory() : 0;
}

static int adopt(struct gpulock_request *request, const struct run_options *options)
{
	struct buffer ids = { 0 };
	struct relative owner;
	int error = list_used(request->owner, &ids);

	if (!error && ids.length) {
		request->is_there = request->force = request->ignore_outsiders = true;
		request->timeout_ms = 0;
		error = gpulock_request_set_devices(request, ids.data);
	} else if (!error && !relative_identify(&owner, request->owner) && may_compute(&owner)) {
		/* A guess would lock one card and leave the job on another. */
		error = failure(
			ENODATA,
			"the driver does not say which GPUs pid %d is using; name them with -d",
			owner.pid);
	} else if (!error && !options->quiet && !gpulock_proc_is_ancestor(request->owner)) {
		complain("pid %d is using no GPU, so any one is reserved; to choose, use -d",
			 request->owner);
	}
	free(ids.data);
	return error;
}

int reserve_prepare(struct gpulock_request *request, struct run_options *options)
{
	pid_t pid = options->owner.pid;

	if (gpulock_proc_is_outer())
		return failure(ENOTSUP, "a reservation finds its processes in /proc, which is not "
					"mounted for this PID namespace");
	if (pid && !gpulock_process_identify(pid, &options->owner))
		return failure(ESRCH, "--pid: there is no process %d", pid);
	if (pid && kill(pid, 0))
		return failure(EPERM, "--pid: process %d belongs to another user", pid);
	if (getenv(RESTORE) && !options->quiet)
		complain("this is within another reservation, whose limit still holds; to move "
			 "that, use 'gpulock extend'");
	variables_save();
	request->owner = pid;
	return pid && !request->devices && !request->count && !options->named
		       ? adopt(request, options)
		       : 0;
}

/* Names its holder in the record, and prints the variables. False after a complaint. */
static bool announce(struct gpulock_lock *lock, struct job *job)
{
	const struct process *owner = &job->options->owner;
	pid_t pid = owner->pid ? owner->pid : getpid();
	int error = gpulock_lock_environment(lock, &job->changes);

	if (!error && job_change_environment(job->changes))
		error = failure_memory();
	if (!error) {
		job->reservation = private_lock_reserve(lock, getenv("GPULOCK_TOKEN"));
		error = variables_seal(job->reservation);
	}
	if (!error && owner->pid && gpulock_process_liveness(owner) == PROCESS_GONE)
		error = failure(ESRCH, "process %d has ended; nothing is reserved", pid);
	/* Without a record, nobody could find it to release it. */
	if (!error)
		error = gpulock_lock_set_pid(lock, pid);
	if (!error && !variables_print(pid))
		error = failure_errno("cannot write to standard output; nothing is reserved");
	return !error || !trouble();
}

static _Noreturn void become_keeper(struct gpulock_lock *lock, const struct run_options *options,
				    int ready)
{
	struct job *job = job_new(
		options,
		options->limit_ms ? lock->hold->taken + options->limit_ms * MILLISECOND : NEVER);

	setsid();
	prctl(PR_SET_NAME, KEEPER_NAME);
	if (!job)
		complain("out of memory");
	if (!job || !announce(lock, job)) {
		gpulock_release(lock);
		_exit(EXIT_TROUBLE);
	}
	(void)!write(ready, "", 1);
	close(ready);
	reservation_keep(lock, job);
}

int reserve_start(struct gpulock_lock *lock, const struct run_options *options)
{
	int ready[2];
	pid_t keeper;
	char byte;

	signals_block_all();
	keeper = pipe2(ready, O_CLOEXEC) ? failure_errno("cannot start the keeper")
					 : private_lock_fork_keeper(lock);
	if (!keeper) {
		close(ready[0]);
		become_keeper(lock, options, ready[1]);
	}
	if (keeper < 0) {
		trouble();
		gpulock_release(lock);
		return EXIT_TROUBLE;
	}
	close(ready[1]);
	/* The lock is the keeper's now. Our copies of it go when we exit. */
	if (read(ready[0], &byte, 1) != 1)
		return EXIT_TROUBLE;
	if (isatty(STDOUT_FILENO) && !options->json && !options->quiet)
		complain("paste those lines into your shell; eval \"$(gpulock reserve ...)\" does "
			 "that for you");
	return 0;
}
